#include "tensan/checker/core/elf.h"

#include <dlfcn.h>
#include <gtest/gtest.h>

#include <cstring>
#include <map>
#include <set>
#include <string>
#include <vector>

namespace tensan::checker {
namespace {

// Compares the ELF reader with the dynamic loader.
class ElfReader : public testing::TestWithParam<const char*> {
 protected:
  void SetUp() override {
    handle_ = dlopen(GetParam(), RTLD_NOW);
    ASSERT_NE(handle_, nullptr) << dlerror();
  }
  void TearDown() override { dlclose(handle_); }

  void* look_up(const std::string& name) const { return dlsym(handle_, name.c_str()); }
  Module library() const { return Module(look_up("a_variable")); }

 private:
  void* handle_ = nullptr;
};

TEST_P(ElfReader, FindsWhatDlsymFinds) {
  std::vector<std::string> names = {"calls_imports", "function_"};
  // The library has the names with three digits below 4.
  for (size_t i = 1; names[i].size() < std::strlen("function_0000"); ++i) {
    for (const char digit : {'0', '1', '2', '3', '4'}) names.push_back(names[i] + digit);
  }
  int found = 0;
  for (const std::string& name : names) {
    EXPECT_EQ(library().find(name), look_up(name)) << name;
    EXPECT_EQ(library().defines_function(name), look_up(name) != nullptr) << name;
    found += look_up(name) != nullptr ? 1 : 0;
  }
  EXPECT_EQ(found, 65);
}

TEST_P(ElfReader, TellsVariablesAndImportsFromFunctions) {
  EXPECT_EQ(library().find("a_variable"), look_up("a_variable"));
  EXPECT_FALSE(library().defines_function("a_variable"));
  EXPECT_EQ(library().find("getppid"), nullptr);
  EXPECT_EQ(library().find(""), nullptr);
}

TEST_P(ElfReader, ListsTheSlotsThatTheLoaderFilled) {
  std::map<std::string, Module::Reference> references;
  library().for_each_reference(
      [&](const Module::Reference& each) { references.emplace(each.name, each); });
  const Module::Reference& strong = references.at("getppid");
  EXPECT_EQ(*strong.slot, dlsym(RTLD_DEFAULT, "getppid"));
  EXPECT_TRUE(strong.is_import && !strong.is_weak &&
              library().contains(static_cast<const void*>(strong.slot)));
  const Module::Reference& weak = references.at("nobody_defines_this");
  EXPECT_EQ(*weak.slot, nullptr);
  EXPECT_TRUE(weak.is_import && weak.is_weak);
}

TEST_P(ElfReader, ListsEachSlotOnce) {
  std::set<void**> slots;
  library().for_each_reference([&](const Module::Reference& each) {
    EXPECT_TRUE(slots.insert(each.slot).second) << each.name;
  });
  EXPECT_TRUE(slots.contains(static_cast<void**>(look_up("a_pointer"))));
}

TEST_P(ElfReader, KnowsItsExtent) {
  Dl_info info = {};
  ASSERT_NE(dladdr(look_up("a_variable"), &info), 0);
  EXPECT_EQ(library().begin(), info.dli_fbase);
  EXPECT_EQ(Module(static_cast<const char*>(library().end()) - 1), library());
}

TEST_P(ElfReader, KnowsItsNameAndWhatItNeeds) {
  const Module c_library(look_up("gnu_get_libc_version"));
  EXPECT_EQ(c_library.soname(), "libc.so.6");
  EXPECT_STREQ(library().path(), GetParam());
  EXPECT_TRUE(std::string_view(GetParam()).ends_with("/" + std::string(library().soname())));
  EXPECT_TRUE(library().needs(c_library));
  EXPECT_FALSE(c_library.needs(library()));
  EXPECT_TRUE(Module::own().needs(c_library));
  EXPECT_TRUE(c_library.was_loaded_before(library()));
  EXPECT_FALSE(library().was_loaded_before(c_library));
  EXPECT_TRUE(Module::own().is_program() && !library().is_program());
}

INSTANTIATE_TEST_SUITE_P(HashTables, ElfReader, testing::Values(GNU_SYMBOLS, SYSV_SYMBOLS));

TEST(Module, OfAnAddressOutsideEveryModuleIsEmpty) {
  const int on_the_stack = 0;
  for (const Module& module : {Module(&on_the_stack), Module(nullptr)}) {
    EXPECT_FALSE(module);
    EXPECT_EQ(module.find("malloc"), nullptr);
  }
}

}  // namespace
}  // namespace tensan::checker
