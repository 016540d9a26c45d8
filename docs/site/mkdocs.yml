site_name: cudasafe
docs_dir: ..
site_dir: ../../build/site
use_directory_urls: false
exclude_docs: |
  site/
  results.json
hooks: [hooks.py]
theme:
  name: material
  font: false
  features: [toc.integrate, search.highlight, content.code.copy]
markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: {permalink: true}
validation:
  anchors: warn
