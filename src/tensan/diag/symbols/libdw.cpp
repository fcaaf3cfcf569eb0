#include "tensan/diag/symbols/libdw.h"

#include <cxxabi.h>
#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <unistd.h>

#include <cstdlib>
#include <memory>
#include <optional>
#include <string_view>

namespace tensan::internal {
namespace {

using Session = std::unique_ptr<Dwfl, decltype(&dwfl_end)>;

Session open_this_process() {
  static constexpr Dwfl_Callbacks kCallbacks = {
      .find_elf = dwfl_linux_proc_find_elf,
      .find_debuginfo = dwfl_build_id_find_debuginfo,
      .section_address = nullptr,
      .debuginfo_path = nullptr,
  };
  Session session(dwfl_begin(&kCallbacks), dwfl_end);
  if (session && (dwfl_linux_proc_report(session.get(), getpid()) != 0 ||
                  dwfl_report_end(session.get(), nullptr, nullptr) != 0)) {
    session.reset();
  }
  return session;
}

// Scans the units, because Clang writes no address index (.debug_aranges) by default.
Dwarf_Die* find_unit(Dwfl_Module* module, Dwarf_Addr pc, Dwarf_Addr& bias) {
  Dwarf_Die* unit = nullptr;
  while ((unit = dwfl_module_nextcu(module, unit, &bias)) != nullptr) {
    if (dwarf_haspc(unit, pc - bias) > 0) break;
  }
  return unit;
}

// Appends the inlined calls that contain `pc`, outermost first. dwarf_getscopes would do, but it
// misses functions inside namespaces.
bool find_inlined_calls(Dwarf_Die& scope, Dwarf_Addr pc, std::vector<Dwarf_Die>& calls) {
  Dwarf_Die child;
  for (int status = dwarf_child(&scope, &child); status == 0;
       status = dwarf_siblingof(&child, &child)) {
    const int tag = dwarf_tag(&child);
    if (dwarf_haspc(&child, pc) > 0) {
      if (tag == DW_TAG_inlined_subroutine) calls.push_back(child);
      find_inlined_calls(child, pc, calls);
      return true;
    }
    if (tag != DW_TAG_inlined_subroutine && find_inlined_calls(child, pc, calls)) return true;
  }
  return false;
}

std::string demangle(const char* name) {
  // The demangler also reads type names, and would turn a C function `f` into `float`.
  if (!std::string_view(name).starts_with("_Z")) return name;
  const std::unique_ptr<char, decltype(&std::free)> text(
      abi::__cxa_demangle(name, nullptr, nullptr, nullptr), std::free);
  return text ? text.get() : name;
}

std::string function_name(Dwarf_Die& call) {
  Dwarf_Attribute attribute;
  for (const unsigned name : {DW_AT_linkage_name, DW_AT_name}) {
    if (const char* text = dwarf_formstring(dwarf_attr_integrate(&call, name, &attribute))) {
      return demangle(text);
    }
  }
  return {};
}

std::optional<Dwarf_Word> number(Dwarf_Die& die, unsigned name) {
  Dwarf_Attribute attribute;
  Dwarf_Word value = 0;
  if (dwarf_formudata(dwarf_attr(&die, name, &attribute), &value) != 0) return std::nullopt;
  return value;
}

void move_to_call_site(Dwarf_Die& unit, Dwarf_Die& call, Frame& frame) {
  Dwarf_Files* files = nullptr;
  const std::optional<Dwarf_Word> index = number(call, DW_AT_call_file);
  const char* file = nullptr;
  if (index && dwarf_getsrcfiles(&unit, &files, nullptr) == 0) {
    file = dwarf_filesrc(files, *index, nullptr, nullptr);
  }
  frame.file = file != nullptr ? file : "";
  frame.line = static_cast<int>(number(call, DW_AT_call_line).value_or(0));
}

std::vector<Frame> frames_at(Dwfl* session, Dwarf_Addr pc) {
  Dwfl_Module* module = session != nullptr ? dwfl_addrmodule(session, pc) : nullptr;
  if (module == nullptr) return {};

  std::vector<Frame> frames;
  Frame frame;
  Dwarf_Addr bias = 0;
  if (Dwarf_Die* unit = find_unit(module, pc, bias)) {
    Dwarf_Line* line = dwarf_getsrc_die(unit, pc - bias);
    if (const char* file = dwarf_linesrc(line, nullptr, nullptr)) {
      frame.file = file;
      int number = 0;
      dwarf_lineno(line, &number);
      frame.line = number;
    }
    std::vector<Dwarf_Die> calls;
    find_inlined_calls(*unit, pc - bias, calls);
    for (; !calls.empty(); calls.pop_back()) {
      frame.function = function_name(calls.back());
      frames.push_back(frame);
      move_to_call_site(*unit, calls.back(), frame);
    }
  }
  const char* symbol = dwfl_module_addrname(module, pc);
  const std::string versioned = symbol != nullptr ? symbol : "";
  frame.function = demangle(versioned.substr(0, versioned.find('@')).c_str());
  frames.push_back(frame);
  return frames;
}

}  // namespace

std::vector<std::vector<Frame>> read_debug_info(std::span<const uintptr_t> instructions) {
  const Session session = open_this_process();
  std::vector<std::vector<Frame>> results;
  for (const uintptr_t pc : instructions) results.push_back(frames_at(session.get(), pc));
  return results;
}

}  // namespace tensan::internal
