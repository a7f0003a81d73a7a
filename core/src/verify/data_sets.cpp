#include "verify/data_sets.hpp"

#include <algorithm>
#include <charconv>

#include "report/diagnostics.hpp"
#include "support/errors.hpp"
#include "support/text.hpp"
#include "verify/compare.hpp"

namespace opweave::core {
namespace {

[[noreturn]] void reject(const std::string& why) { throw Stop(Diagnostic::verification_failed, why); }

/// The number that is all of `text` after `prefix`.
std::optional<std::size_t> number_after(std::string_view prefix, std::string_view text) {
  if (!text.starts_with(prefix)) return std::nullopt;
  std::size_t number = 0;
  const auto [end, error] = std::from_chars(text.data() + prefix.size(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return number;
}

const Port* named(const std::vector<Port>& ports, std::string_view name) {
  const auto found = std::ranges::find(ports, name, &Port::name);
  return found == ports.end() ? nullptr : &*found;
}

const Port* numbered(const std::vector<Port>& ports, std::string_view prefix, std::string_view name) {
  const auto position = number_after(prefix, name);
  if (position && *position >= ports.size()) {
    reject(cat("the data has '", name, "', but the model has only ", ports.size(), ' ', prefix, "put(s)"));
  }
  return position ? &ports[*position] : nullptr;
}

/// Another width of the same kind of number is converted, since numpy and the options both change widths.
TensorPtr as_input(const TensorPtr& tensor, const Port& port) {
  const DType dtype = dtype_named(port.dtype).value_or(tensor->dtype());
  const bool same_kind =
      is_floating(dtype) == is_floating(tensor->dtype()) && is_integer(dtype) == is_integer(tensor->dtype());
  if (!same_kind || !fits(*tensor, port)) {
    reject(cat("the input '", port.name, "' is ", type_text(port), ", but the data for it is ", type_text(*tensor)));
  }
  return dtype == tensor->dtype() ? tensor : converted(tensor, dtype);
}

void place(DataSet& data, std::string_view name, const TensorPtr& tensor, const Report& report) {
  const Port* input = named(report.inputs, name);
  const Port* output = named(report.outputs, name);
  if (input == nullptr && output == nullptr) {
    input = numbered(report.inputs, "in", name);
    output = numbered(report.outputs, "out", name);
  }
  if (input != nullptr) {
    data.inputs[input->name] = as_input(tensor, *input);
  } else if (output != nullptr) {
    data.outputs[output->name] = tensor;
  } else {
    data.others[std::string(name)] = tensor;
  }
}

/// The inputs after the program's own are written buffers, which have defaults.
std::span<const Port> required_inputs(const Program& program, const Report& report) {
  return std::span(report.inputs).first(std::min(program.inputs.size(), report.inputs.size()));
}

TensorPtr resized(TensorPtr tensor, const Port& port) {
  for (std::size_t axis = 0; axis < std::min(port.shape.size(), tensor->shape().size()); ++axis) {
    const std::int64_t size = tensor->shape()[axis];
    const auto wanted = static_cast<std::int64_t>(number_after("", port.shape[axis]).value_or(size));
    if (wanted == size || size == 0) continue;
    const std::vector<TensorPtr> copies(static_cast<std::size_t>((wanted / size) + 1), tensor);
    const auto along = static_cast<std::int64_t>(axis);
    tensor = sliced(concatenated(copies, along), along, 0, wanted, 1);
  }
  return tensor;
}

TensorPtr example_of(const ProgramInput& input, const Program& program) {
  const Datum example = input.example.value_or(Datum{});
  if (example.kind == OPW_SOURCE) return program.values[id_of(example)].data;
  if (example.kind == OPW_FLOAT) return tensor_of_reals(f64, {}, std::span(&example.as.f, 1));
  if (!is_literal(example)) return nullptr;
  return tensor_of_integers(example.kind == OPW_BOOL ? boolean : i64, {}, std::span(&example.as.i, 1));
}

}  // namespace

std::vector<DataSet> data_sets_in(const Arrays& arrays, const Program& program, const Report& report) {
  std::map<std::size_t, DataSet> runs;
  for (const auto& [name, tensor] : arrays) {
    const std::size_t underscore = name.find('_');
    const bool plain = underscore == std::string::npos || named(report.inputs, name) != nullptr ||
                       named(report.outputs, name) != nullptr;
    const auto run = plain ? std::nullopt : number_after("run", name.substr(0, underscore));
    place(runs[run.value_or(0)], run ? name.substr(underscore + 1) : name, tensor, report);
  }
  if (runs.empty()) reject("the data holds no arrays");

  std::vector<DataSet> data_sets;
  for (auto& [run, data] : runs) {
    if (runs.size() > 1) data.label = cat("run ", run, ": ");
    for (const Port& port : required_inputs(program, report)) {
      if (data.inputs.contains(port.name)) continue;
      reject(cat(data.label, "the data has no array for the input '", port.name, "': name it '", port.name, "' or 'run",
                 run, "_in", &port - report.inputs.data(), "'"));
    }
    data_sets.push_back(std::move(data));
  }
  return data_sets;
}

DataSet example_data(const Program& program, const Report& report) {
  DataSet data;
  const std::span<const Port> ports = required_inputs(program, report);
  for (std::size_t i = 0; i < ports.size(); ++i) {
    const TensorPtr example = example_of(program.inputs[i], program);
    if (!example) reject(cat("the program holds no example of '", ports[i].name, "': give inputs with --verify-data"));
    data.inputs[ports[i].name] = as_input(resized(example, ports[i]), ports[i]);
  }
  return data;
}

bool fits(const Tensor& tensor, const Port& port) {
  // A port of unknown rank has no sizes, like a scalar.
  return port.shape.empty() ||
         std::ranges::equal(tensor.shape(), port.shape, [](std::int64_t size, const auto& declared) {
           return !number_after("", declared) || declared == cat(size);
         });
}

}  // namespace opweave::core
