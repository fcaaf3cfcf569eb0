tensan_add_python_suites(cli manual)
tensan_add_python_suites(cli bad_input check files headers results MODULE numpy)
