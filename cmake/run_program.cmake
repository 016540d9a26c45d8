# Runs PROGRAM under the heading TITLE. Status 77 means that it said why it cannot run here.
cmake_minimum_required(VERSION 3.25)

message("\n==== ${TITLE}")
execute_process(COMMAND "${PROGRAM}" ${ARGUMENTS} RESULT_VARIABLE status)
if(NOT status EQUAL 0 AND NOT status EQUAL 77)
  message(FATAL_ERROR "${TITLE} failed: ${status}")
endif()
