tensan_add_python_suites(cli bad_input check files headers manual results)
