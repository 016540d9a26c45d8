// Exits with the "skipped" status, before any test runs, if there is no suitable GPU for the suite.
#include <doctest/doctest.h>

#include "requirements.hpp"

namespace {

struct gate : doctest::IReporter {
  explicit gate(const doctest::ContextOptions& /*options*/) {}

  void test_run_start() override {
#ifdef NEEDS_HOPPER
    require_gpu(hopper);
#else
    require_gpu();
#endif
  }

  void report_query(const doctest::QueryData& /*data*/) override {}
  void test_run_end(const doctest::TestRunStats& /*stats*/) override {}
  void test_case_start(const doctest::TestCaseData& /*data*/) override {}
  void test_case_reenter(const doctest::TestCaseData& /*data*/) override {}
  void test_case_end(const doctest::CurrentTestCaseStats& /*stats*/) override {}
  void test_case_exception(const doctest::TestCaseException& /*exception*/) override {}
  void subcase_start(const doctest::SubcaseSignature& /*signature*/) override {}
  void subcase_end() override {}
  void log_assert(const doctest::AssertData& /*data*/) override {}
  void log_message(const doctest::MessageData& /*data*/) override {}
  void test_case_skipped(const doctest::TestCaseData& /*data*/) override {}
};

}  // namespace

REGISTER_LISTENER("gate", 1, gate);
