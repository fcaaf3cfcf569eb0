#include "tensan/ops/dispatch.h"

#include <algorithm>
#include <bit>
#include <new>

#include "tensan/base/text/text.h"
#include "tensan/diag/fail.h"

namespace tensan {

std::vector<TensorSpec> same_shape(std::span<const TensorSpec> inputs, const Params& /*params*/) {
  for (const TensorSpec& input : inputs) {
    if (input.present && input.shape != inputs[0].shape) {
      internal::fail("expected inputs of one shape, got {} and {}", to_string(inputs[0].shape),
                     to_string(input.shape));
    }
  }
  return {inputs[0]};
}

namespace internal {

const InputSpec& input_spec(const OpRecord& record, size_t index) {
  return record.inputs[std::min(index, record.inputs.size() - 1)];
}

std::string input_name(const OpRecord& record, size_t index) {
  const InputSpec& spec = input_spec(record, index);
  if (spec.arity != Arity::kMany) return std::string(spec.name);
  return fmt::format("{}[{}]", spec.name, index + 1 - record.inputs.size());
}

std::string output_name(const OpRecord& record, size_t index, size_t count) {
  if (count == record.outputs.size()) return std::string(record.outputs[index]);
  return count == 1 ? "result" : fmt::format("result[{}]", index);
}

bool is_saved_output(const OpRecord& record, size_t index) {
  return index < record.outputs.size() &&
         std::ranges::count(record.saved_outputs, record.outputs[index]) > 0;
}

void validate(const OpRecord& record) {
  const auto require = [&](bool condition, std::string_view what) {
    if (!condition) fail("the record of operator {} needs {}", quote(record.name), what);
  };
  constexpr std::string_view kLetters =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_";
  require(!record.name.empty() && record.name.find_first_not_of(kLetters) == std::string::npos,
          "a name of letters, digits and underscores");
  require(record.dtypes.bits != 0, "`dtypes`");
  require(record.infer != nullptr, "`infer`");
  require(record.kernel != nullptr, "a `kernel`");
  require(record.reference != nullptr || record.verify != nullptr, "a `reference` or a `verify`");
  require(record.sample != nullptr, "a `sample` generator");
  require(record.inputs.empty() || record.inputs[0].arity != Arity::kOptional,
          "a first input that is not optional");
  for (const InputSpec& input : record.inputs) {
    require(input.arity != Arity::kMany || &input == &record.inputs.back(),
            "its input of Arity::kMany to be the last");
  }
  require(
      std::has_single_bit(record.alignment_bytes) && record.alignment_bytes <= kMostPromisedBytes,
      fmt::format("an `alignment_bytes` that is a power of two, up to {}", kMostPromisedBytes));
  require(record.readable_padding_bytes <= kMostPromisedBytes,
          fmt::format("a `readable_padding_bytes` of at most {}", kMostPromisedBytes));
  for (const std::string_view name : record.saved_outputs) {
    require(std::ranges::count(record.outputs, name) > 0,
            fmt::format("its saved output {} to be one of its `outputs`", quote(name)));
  }
  const auto is_saved = [&](std::string_view name) {
    return std::ranges::count(record.saved_outputs, name) > 0;
  };
  require(record.saved_outputs.empty() || !std::ranges::all_of(record.outputs, is_saved),
          "an output that is not among its `saved_outputs`");
}

void run_kernel(const OpRecord& record, void (*kernel)(const KernelArgs&), const KernelArgs& args) {
  bool needed = !record.skip_if_empty;
  for (const OutputView& output : args.outputs) needed |= output.shape.element_count() > 0;
  for (size_t i = 0; i < args.inputs.size(); ++i) {
    needed |=
        input_spec(record, i).role == InputRole::kIndex && args.inputs[i].shape.element_count() > 0;
  }
  if (needed) kernel(args);
}

void rethrow_in_operator(const OpRecord& record) {
  try {
    throw;
  } catch (const Error& error) {
    throw error.in_context(record.name);
  } catch (const std::bad_alloc&) {
    throw Error("out of memory").in_context(record.name);
  } catch (const std::exception& error) {
    throw Error(error.what()).in_context(record.name);
  }
}

}  // namespace internal
}  // namespace tensan
