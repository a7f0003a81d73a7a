#include "verify/verify.hpp"

#include <algorithm>
#include <set>

#include "interface/modules.hpp"
#include "plugins/context.hpp"
#include "report/diagnostics.hpp"
#include "report/format.hpp"
#include "support/text.hpp"
#include "verify/compare.hpp"
#include "verify/data_sets.hpp"

namespace opweave::core {
namespace {

namespace fs = std::filesystem;

Arrays load_arrays(const fs::path& path) {
  try {
    const std::shared_ptr<const Input> input = Input::open(path);
    std::vector<std::byte> bytes(input->size());
    input->read(0, bytes);
    return read_npz(bytes);
  } catch (const Stop& stop) {
    throw Stop(stop.id() == Diagnostic::limit_exceeded ? stop.id() : Diagnostic::verification_failed,
               cat("cannot verify with ", path.string(), ": ", stop.what()));
  }
}

// Arrays as OPW_ENTRY_VERIFIER has them

Datum datum_of(const Tensor& tensor, Arena& arena) {
  if (tensor.byte_count() > std::numeric_limits<std::uint32_t>::max()) throw Decline("an input is larger than 4 GiB");
  std::vector<Datum> sizes;
  for (const std::int64_t size : tensor.shape()) sizes.push_back(int_datum(size));
  const std::vector<std::byte> bytes = tensor.bytes();
  const Datum text = arena.text({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
  return arena.container(OPW_TUPLE, std::array{dtype_datum(tensor.dtype()), arena.list(sizes), text});
}

TensorPtr tensor_of(const Datum& array) {
  const Data parts = items_of(array);
  if (parts.size() != 3 || parts[0].kind != OPW_DTYPE) throw Fault("an array is not (dtype, [sizes], bytes)");
  const auto dtype = static_cast<DType>(parts[0].as.i);
  const auto bytes = std::as_bytes(std::span(text_of(parts[2])));
  Shape shape;
  double length = bytes_of(dtype);
  for (const Datum& size : items_of(parts[1])) {
    if (size.kind != OPW_INT || size.as.i < 0) throw Fault("an array has a size that is no count");
    length *= static_cast<double>(shape.emplace_back(size.as.i));
  }
  if (bytes_of(dtype) == 0 || length != static_cast<double>(bytes.size()))
    throw Fault("an array does not fit its type");
  return tensor_of_bytes(dtype, shape, {bytes.begin(), bytes.end()});
}

Arrays run_model(const Entry& verifier, const fs::path& model, const DataSet& data) {
  const Program scratch;
  Arena& arena = *scratch.arena;
  try {
    std::vector<Datum> feeds;
    for (const auto& [name, tensor] : data.inputs)
      feeds.insert(feeds.end(), {arena.text(name), datum_of(*tensor, arena)});
    opw_context cx(scratch);
    const Data results =
        items_of(cx.run(verifier, std::array{arena.text(model.string()), arena.container(OPW_DICT, feeds)}));
    Arrays outputs;
    for (std::size_t i = 0; i + 1 < results.size(); i += 2)
      outputs[cat(text_of(results[i]))] = tensor_of(results[i + 1]);
    return outputs;
  } catch (const Decline& reason) {
    throw Stop(Diagnostic::verification_failed, cat(data.label, "the model did not run: ", trim(reason.what())));
  } catch (const Fault& fault) {
    throw blame(verifier, fault.what());
  }
}

// Inner values

/// A module or a value, and the node after which it is complete.
struct Layer {
  std::size_t position;
  const SourceNode* node;
};
using Layers = std::map<std::string, Layer>;

void add_layers(Layers& layers, const Program& program, const Block& block, std::size_t& position) {
  for (const SourceNode& node : block.nodes) {
    std::set<std::string> names{std::string(node.name)};
    if (!node.results.empty()) add_modules(names, node.meta("module"));
    for (const std::string& name : names) layers[name] = {position, &node};
    ++position;
    for (const Argument& argument : node.arguments) {
      for_each_leaf(argument.value, [&](const Datum& leaf) {
        if (leaf.kind == OPW_BLOCK) add_layers(layers, program, program.blocks[id_of(leaf)], position);
      });
    }
  }
}

/// A module with several results gives NAME_0, NAME_1 and so on, and the expected array may be any of them.
std::optional<Comparison> compare_layer(const std::string& name, const Arrays& computed, const Tensor& expected,
                                        const Config& config) {
  if (computed.contains(name)) return compare(name, *computed.at(name), expected, config);
  std::optional<Comparison> best;
  for (std::size_t i = 0; computed.contains(cat(name, '_', i)); ++i) {
    const Tensor& result = *computed.at(cat(name, '_', i));
    if (result.shape() != expected.shape() || (best && best->matches)) continue;
    best = compare(name, result, expected, config);
  }
  return best;
}

class Verification {
 public:
  Verification(const Config& config, const Entry& verifier, const Program& program, const Reexport& reexport,
               Report& report)
      : config_(config), verifier_(verifier), program_(program), reexport_(reexport), report_(report) {
    std::size_t position = 0;
    add_layers(layers_, program, program.blocks.front(), position);
  }

  void check(const DataSet& data, const fs::path& model) {
    const std::vector<std::string> inner = inner_names(data);
    const std::vector<std::string> differing = check_outputs(data, run_model(verifier_, model, data));
    const std::optional<Problem> departure = first_departure(data, inner);
    if (!differing.empty()) {
      Problem problem = departure.value_or(Problem{.id = Diagnostic::verification_failed});
      problem.message = cat(data.label, "the model does not give the expected '", join(differing, "', '"), "'",
                            departure ? "; " : "", problem.message);
      if (inner.empty())
        problem.next_steps = {"add modules' outputs to the data, by their paths, to find the first that departs"};
      report_.problems.push_back(std::move(problem));
    } else if (departure) {
      // A hook's tensor may have been overwritten before it was saved, so right outputs count for more.
      Problem& problem = report_.problems.emplace_back(*departure);
      problem.message = cat(data.label, data.outputs.empty() ? "" : "the outputs match, but ", problem.message);
      if (!data.outputs.empty()) problem.severity = Severity::warning;
    }
  }

 private:
  void warn(const std::string& message) {
    report_.problems.push_back({.id = Diagnostic::not_compared, .severity = Severity::warning, .message = message});
  }

  /// The modules and values that the data has arrays for, in the order in which they are computed.
  std::vector<std::string> inner_names(const DataSet& data) {
    std::vector<std::string> names;
    std::vector<std::string> strays;
    for (const auto& [name, tensor] : data.others) (layers_.contains(name) ? names : strays).push_back(name);
    for (const std::string& name : strays) {
      std::vector<std::string> known;
      for (const Port& port : report_.outputs) known.push_back(port.name);
      for (const auto& [layer, place] : layers_) known.push_back(layer);
      const std::string message =
          cat(data.label, "the array '", name, "' is no input, output, module or value", suggestion(name, known));
      if (data.outputs.empty() && names.empty()) throw Stop(Diagnostic::verification_failed, message);
      warn(message);
    }
    // A module ends with its last part, which is the better one to name.
    std::ranges::stable_sort(names, {}, [&](const std::string& name) {
      return std::pair(layers_.at(name).position, -std::ranges::count(name, '.'));
    });
    return names;
  }

  /// Returns the names of those that differ.
  std::vector<std::string> check_outputs(const DataSet& data, const Arrays& computed) {
    std::vector<std::string> differing;
    for (const Port& port : report_.outputs) {
      if (!computed.contains(port.name)) throw blame(verifier_, cat("it left out the output '", port.name, "'"));
      const Tensor& result = *computed.at(port.name);
      const std::string name = data.label + port.name;
      Comparison comparison{.name = name, .type = type_text(result)};
      if (data.outputs.contains(port.name)) comparison = compare(name, result, *data.outputs.at(port.name), config_);
      if (!fits(result, port)) comparison = {name, comparison.type, true, false, 0, "declared as " + type_text(port)};
      if (comparison.compared && !comparison.matches) differing.push_back(port.name);
      report_.comparisons.push_back(std::move(comparison));
    }
    return differing;
  }

  /// Runs a second model, which has the inner values as further outputs.
  std::optional<Problem> first_departure(const DataSet& data, const std::vector<std::string>& names) {
    if (names.empty()) return std::nullopt;
    Arrays computed;
    try {
      computed = run_model(verifier_, reexport_(names)->loadable_path(), data);
    } catch (const Stop& stop) {
      if (stop.id() == Diagnostic::cancelled || data.outputs.empty()) throw;
      warn(cat("the inner values were not compared: ", stop.what()));
      return std::nullopt;
    }
    for (const std::string& name : names) {
      std::optional<Comparison> comparison = compare_layer(name, computed, *data.others.at(name), config_);
      if (!comparison) {
        warn(cat(data.label, "'", name, "' was not compared: it has no result of type ",
                 type_text(*data.others.at(name))));
        continue;
      }
      comparison->name = data.label + name;
      report_.comparisons.push_back(*comparison);
      if (comparison->matches) continue;
      const SourceNode& node = *layers_.at(name).node;
      return Problem{
          .id = Diagnostic::verification_failed,
          .message = cat("the first layer that departs is '", name, "', which ends in ", node.op),
          .arguments = format_arguments(node, program_),
          .location = node.location(),
          .next_steps = {cat("`opweave explain ", node.op, "` shows whose rule runs; --disable switches it off")}};
    }
    return std::nullopt;
  }

  const Config& config_;
  const Entry& verifier_;
  const Program& program_;
  const Reexport& reexport_;
  Report& report_;
  Layers layers_;
};

}  // namespace

void verify(const Config& config, const Entry* verifier, const Program& program, PendingFile& file,
            const Reexport& reexport, Report& report, const Model*, const std::function<void()>&) {
  if (verifier == nullptr) {
    throw Stop(Diagnostic::missing_pack, "verifying needs a verifier plugin, such as 'onnxruntime', and none is found");
  }
  const std::vector<DataSet> data_sets = config.verify_data.empty()
                                             ? std::vector{example_data(program, report)}
                                             : data_sets_in(load_arrays(config.verify_data), program, report);
  Verification verification(config, *verifier, program, reexport, report);
  const fs::path model = file.loadable_path();
  for (const DataSet& data : data_sets) verification.check(data, model);
  if (std::ranges::any_of(report.comparisons, &Comparison::compared)) return;
  report.problems.push_back({.id = Diagnostic::not_compared,
                             .severity = config.verify_data.empty() ? Severity::note : Severity::warning,
                             .message = "the model loads and runs, but its values were not compared with PyTorch's",
                             .next_steps = {"to compare them, give inputs and outputs with --verify-data DATA.npz"}});
}

}  // namespace opweave::core
