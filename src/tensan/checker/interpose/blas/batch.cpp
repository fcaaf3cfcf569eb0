#include "tensan/checker/interpose/blas/batch.h"

#include <fmt/format.h>

#include <utility>

namespace tensan::checker {

using contracts::Batching;
using contracts::Call;
using contracts::Each;
using contracts::Room;

int64_t BatchInspector::integer(const Call& call, Kind kind, size_t argument, size_t entry) const {
  const auto parameters = call.signature().parameters();
  const auto found = std::ranges::find_if(
      parameters, [&](const auto& each) { return each.kind == kind && each.argument == argument; });
  const size_t place = reader_.place_of_parameter(static_cast<size_t>(found - parameters.begin()));
  const void* const value =
      found->by_value ? &saved_.word(place) : saved_.pointer<const void>(place);
  return call.signature().integer_bytes() == sizeof(int32_t) ? load<int32_t>(value, entry)
                                                             : load<int64_t>(value, entry);
}

void BatchInspector::inspect_all(Call& call) {
  const int64_t count = integer(call, Kind::kCount);
  if (count <= 0) return;
  const bool is_strided = call.signature().routine().batching == Batching::kStrided;
  if (!is_strided && !check_lists(call, /*of_arrays=*/false, count)) return;
  if (!reader_.read(saved_, reader_.read_scalars(saved_), call))
    return report_illegal_layout(call, static_cast<int>(saved_.word(0)));
  return is_strided ? inspect_strided(call, count) : inspect_groups(call, count);
}

bool BatchInspector::inspect_problem(Call& call) { return inspect(call) && !has_doubts(); }

// The problems differ only in their offsets, so if any overruns an array, the last one does.
void BatchInspector::inspect_strided(Call& call, int64_t count) {
  problem_ = count - 1;
  if (inspect_problem(call) && count > 1) check_neighbours(call);
}

// Measures from the start of the whole array and subtracts the problem's offset, because an address
// beyond the array could lie in another heap block.
Room BatchInspector::measure(const Call& call, size_t argument, int64_t wanted_bytes) {
  int64_t offset = 0;
  if (call.signature().routine().batching == Batching::kStrided) {
    const int64_t stride = integer(call, Kind::kStride, argument);
    const auto bytes = static_cast<int64_t>(call.signature().element_bytes(argument));
    if (stride > 0) offset = std::min(problem_, contracts::kAll / stride) * stride * bytes;
  }
  Room room = HeapInspector::measure(call, argument, offset + wanted_bytes);
  room.bytes = std::max<int64_t>(room.bytes - offset, 0);
  return room;
}

// The problems may run in any order, so their outputs must not overlap.
void BatchInspector::check_neighbours(const Call& call) {
  problem_ = 0;
  for (const size_t index : Each(call.written() & ~call.unsure())) {
    const size_t bytes = call.signature().element_bytes(index);
    const contracts::Placed first = {call.footprint(index),
                                     reinterpret_cast<uintptr_t>(call.address(index)), bytes};
    contracts::Placed second = first;
    second.address += static_cast<size_t>(integer(call, Kind::kStride, index)) * bytes;
    if (const uintptr_t shared = first_shared_address(first, second); shared != 0) {
      on_violation(call, {contracts::Fault::kOverlap, index, index,
                          static_cast<int64_t>((shared - first.address) / bytes)});
      return;
    }
  }
}

void BatchInspector::inspect_groups(Call& call, int64_t groups) {
  const auto size_of = [&](size_t group) {
    return std::max<int64_t>(integer(call, Kind::kGroupSizes, contracts::kNoArgument, group), 0);
  };
  int64_t problems = 0;
  for (size_t group = 0; group < static_cast<size_t>(groups); ++group)
    problems = std::min(problems + std::min(size_of(group), contracts::kAll), contracts::kAll);
  if (!check_lists(call, /*of_arrays=*/true, problems)) return;

  const void* last_output = nullptr;
  for (size_t group = 0; group < static_cast<size_t>(groups); ++group) {
    reader_.read(saved_, reader_.read_scalars(saved_, group), call);
    for (const int64_t end = problem_ + size_of(group); problem_ < end; ++problem_) {
      for (const size_t index : Each(call.signature().arrays())) {
        const void* const list = saved_.pointer<const void>(reader_.place_of_argument(index));
        call.set_address(index, load<const void*>(list, static_cast<size_t>(problem_)));
      }
      if (!inspect_problem(call)) return;
      // Compare each output only with the previous one: the usual mistake is to list
      // one output repeatedly.
      for (const size_t index : Each(call.written() & ~call.unsure())) {
        if (call.extent(index) == 0) continue;
        if (std::exchange(last_output, call.address(index)) == call.address(index))
          return on_violation(call, {contracts::Fault::kOverlap, index, index});
      }
    }
  }
}

bool BatchInspector::check_lists(const Call& call, bool of_arrays, int64_t entries) {
  for (size_t position = 0; const auto [argument, by_value, kind] : call.signature().parameters()) {
    const void* const list = saved_.pointer<const void>(reader_.place_of_parameter(position++));
    const bool is_sizes = kind == Kind::kGroupSizes;
    if (!is_sizes && kind != Kind::kArgument) continue;
    if ((!is_sizes && call.argument(argument).is_array()) != of_arrays) continue;
    const size_t bytes =
        is_sizes ? call.signature().integer_bytes() : reader_.entry_bytes(argument);
    const int64_t wanted = std::min(entries, contracts::kAll) * static_cast<int64_t>(bytes);
    const Room room = list != nullptr ? measure_room(list, wanted) : Room{Room::State::kLive, 0};
    if (room.state == Room::State::kUnknown || room.bytes >= wanted) continue;
    report_short_list(call, position, is_sizes ? "group_size" : call.argument(argument).name.view(),
                      list, entries, room);
    return false;
  }
  return true;
}

Circumstances BatchInspector::circumstances() const {
  const OwnWork own_work;
  return {.remark = fmt::format("in problem {} of the batch, counted from 0", problem_)};
}

}  // namespace tensan::checker
