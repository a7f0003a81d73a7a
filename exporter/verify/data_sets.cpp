#include "exporter/verify/data_sets.hpp"

#include <algorithm>

#include "exporter/report/diagnostics.hpp"
#include "exporter/verify/compare.hpp"
#include "exporter/verify/dimensions.hpp"
#include "support/errors.hpp"
#include "support/escape.hpp"
#include "support/numbers.hpp"
#include "support/text.hpp"

namespace opweave::impl {
namespace {

[[noreturn]] void reject(const std::string& why) { throw ExportError(Diagnostic::verification_failed, why); }

/// The number that is all of `text` after `prefix`.
std::optional<std::size_t> number_after(std::string_view prefix, std::string_view text) {
  return text.starts_with(prefix) ? parsed_number<std::size_t>(text.substr(prefix.size())) : std::nullopt;
}

bool has_port(const Report& report, std::string_view name) {
  return std::ranges::count(report.inputs, name, &Port::name) + std::ranges::count(report.outputs, name, &Port::name) >
         0;
}

/// numpy.savez stacks a list of arrays.
Tensors unstacked(const TensorPtr& tensor, const Type& type) {
  const Shape& shape = tensor->shape();
  if (shape.empty() || (type.dims && type.dims->size() == shape.size() && tensor->numel() > 0)) return {tensor};
  Tensors items;
  for (std::int64_t i = 0; i < shape.front(); ++i)
    items.push_back(reshaped(sliced(tensor, 0, i, 1, 1), {shape.begin() + 1, shape.end()}));
  return items;
}

/// Gives the arrays of one run their places.
class Placement {
 public:
  Placement(Arrays arrays, const Subject& subject, const Report& report)
      : arrays_(std::move(arrays)), subject_(subject), report_(report) {}

  DataSet run(std::string label, std::size_t number) && {
    DataSet data{.label = std::move(label)};
    for (std::size_t i = 0; i < report_.inputs.size(); ++i) {
      const std::string& name = report_.inputs[i].name;
      if (const TensorPtr tensor = take_either(name, cat("in", i))) {
        data.inputs[name] = as_input(tensor, i);
      } else if (i < subject_.required_inputs().size()) {
        reject(cat(data.label, "the data has no array for the input '", name, "': name it '", name, "' or 'run", number,
                   "_in", i, "'"));
      }
    }
    take_outputs(data.expected);
    for (const auto& [name, tensor] : arrays_) {
      for (const auto& [prefix, ports] : {std::pair("in", &report_.inputs), std::pair("out", &report_.outputs)}) {
        if (!number_after(prefix, name)) continue;
        reject(cat("the data has '", name, "', but the model has only ", counted(ports->size(), cat(prefix, "put"))));
      }
    }
    data.expected.others = std::move(arrays_);
    return data;
  }

 private:
  /// Null if there is none.
  TensorPtr take(const std::string& name) {
    const auto entry = arrays_.extract(name);
    if (entry && !entry.mapped()) reject(cat("the array '", name, "' holds no numbers"));
    return entry ? entry.mapped() : nullptr;
  }

  TensorPtr take_either(const std::string& name, const std::string& position) {
    const TensorPtr numbered = has_port(report_, position) ? nullptr : take(position);
    const TensorPtr named = take(name);
    return named ? named : numbered;
  }

  /// PREFIX0, PREFIX1 and so on.
  Tensors take_all(const std::string& prefix) {
    Tensors tensors;
    while (!has_port(report_, cat(prefix, tensors.size())) && arrays_.contains(cat(prefix, tensors.size())))
      tensors.push_back(take(cat(prefix, tensors.size())));
    return tensors;
  }

  void take_outputs(Expected& expected) {
    const std::size_t count = report_.outputs.size();
    const auto is_sequence = [](const Value* value) { return value->type.sequence; };
    if (arrays_.contains(cat("out", count)) && std::ranges::any_of(subject_.model.main().outputs, is_sequence)) {
      expected = {.flat = take_all("out"), .flat_outputs = count};
      return;
    }
    for (std::size_t i = 0; i < count; ++i) {
      const std::string& name = report_.outputs[i].name;
      const Type& type = subject_.output_type(i);
      if (const TensorPtr tensor = take_either(name, cat("out", i))) {
        expected.outputs[i] = type.sequence ? unstacked(tensor, type) : Tensors{tensor};
      } else if (type.sequence) {
        Tensors items = take_all(name + '_');
        if (items.empty()) items = take_all(cat("out", i, '_'));
        if (!items.empty()) expected.outputs[i] = std::move(items);
      }
    }
  }

  [[nodiscard]] TensorPtr as_input(const TensorPtr& tensor, std::size_t position) const {
    const Type& type = subject_.model.main().inputs[position]->type;
    if (!is_same_kind(type.dtype, tensor->dtype()) || !fits(*tensor, type)) {
      const Port& port = report_.inputs[position];
      reject(cat("the input '", port.name, "' is ", type_text(port), ", but the data for it is ", type_text(*tensor)));
    }
    return type.dtype == tensor->dtype() ? tensor : converted(tensor, type.dtype);
  }

  Arrays arrays_;
  const Subject& subject_;
  const Report& report_;
};

}  // namespace

Outputs Expected::beside(const Outputs& computed, const Subject& subject) const {
  Outputs wanted(computed.size());
  for (const auto& [position, tensors] : outputs) wanted[position] = tensors;
  if (!flat) return wanted;
  // If the counts differ, the last sequence takes the blame.
  std::vector<std::int64_t> counts;
  std::optional<std::size_t> last_sequence;
  std::int64_t surplus = std::ssize(*flat);
  for (std::size_t i = 0; i < flat_outputs; ++i) {
    surplus -= counts.emplace_back(computed[i] ? std::ssize(*computed[i]) : 0);
    if (subject.output_type(i).sequence) last_sequence = i;
  }
  if (last_sequence && counts[*last_sequence] + surplus >= 0) counts[*last_sequence] += std::exchange(surplus, 0);
  if (surplus != 0)
    reject(cat("the model gives ", counted(static_cast<std::size_t>(std::ssize(*flat) - surplus), "tensor"),
               ", expected ", flat->size()));
  auto next = flat->begin();
  for (std::size_t i = 0; i < flat_outputs; next += counts[i++]) wanted[i].emplace(next, next + counts[i]);
  return wanted;
}

Arrays load_arrays(const std::filesystem::path& file, Diagnostic id, std::string_view purpose) {
  try {
    const std::shared_ptr<const Input> input = Input::open(file);
    std::vector<std::byte> bytes(input->size());
    input->read(0, bytes);
    return read_npz(bytes);
  } catch (const ExportError& stop) {
    throw ExportError(stop.id() == Diagnostic::limit_exceeded ? stop.id() : id,
                      cat("cannot ", purpose, " with ", file.string(), ": ", stop.what()));
  }
}

std::map<std::size_t, Arrays> runs_in(const Arrays& arrays, const Report& report) {
  std::map<std::size_t, Arrays> runs;
  Arrays loose;
  for (const auto& [name, tensor] : arrays) {
    const std::size_t underscore = name.find('_');
    const bool plain = underscore == std::string::npos || has_port(report, name);
    const auto run = plain ? std::nullopt : number_after("run", name.substr(0, underscore));
    (run ? runs[*run][name.substr(underscore + 1)] : loose[name]) = tensor;
  }
  // Arrays without a number are run 0, unless they are only strays beside the numbered runs.
  const auto is_placed = [&](const auto& entry) {
    return has_port(report, entry.first) || number_after("in", entry.first);
  };
  if (!loose.empty())
    (runs.empty() || std::ranges::any_of(loose, is_placed) ? runs[0] : runs.begin()->second).merge(loose);
  return runs;
}

std::vector<DataSet> data_sets_in(const std::filesystem::path& file, const Subject& subject, const Report& report) {
  std::map<std::size_t, Arrays> runs = runs_in(load_arrays(file, Diagnostic::verification_failed, "verify"), report);
  if (runs.empty()) reject("the data holds no arrays");

  std::vector<DataSet> data_sets;
  data_sets.reserve(runs.size());
  for (auto& [run, arrays] : runs)
    data_sets.push_back(
        Placement(std::move(arrays), subject, report).run(runs.size() > 1 ? cat("run ", run, ": ") : "", run));
  return data_sets;
}

bool fits(const Tensor& tensor, const Type& type, const Bindings& sizes) {
  return !type.dims || std::ranges::equal(tensor.shape(), *type.dims, [&](std::int64_t size, Sym declared) {
    return evaluated(declared, sizes).value_or(size) == size;
  });
}

}  // namespace opweave::impl
