#include "program.hpp"

#include "graph.hpp"
#include "guards.hpp"
#include "names.hpp"
#include "weights.hpp"

namespace opweave::pt2 {
namespace {

constexpr std::int64_t known_schema = 8;

void check_schema(const Json& program) {
  const Json version = program["schema_version"];  // one number, in the oldest files
  const std::int64_t major = (version.is_object() ? version["major"] : version).integer();
  if (major == known_schema) return;
  fail("the program has schema version " + std::to_string(major) + ", and opweave reads version " +
       std::to_string(known_schema) +
       (major > known_schema ? "; update opweave, or save with an older PyTorch"
                             : "; export and save it with PyTorch 2.6 or later"));
}

/// What PyTorch does not save: the names of dimensions, which guards the user's code raised, and the weights that a
/// live capture has left out, each with the name that it has in the weight source.
constexpr std::string_view extra_file = "opweave.json";

std::map<std::string, std::string, std::less<>> dimension_names(const Json& extra) {
  std::map<std::string, std::string, std::less<>> names;
  for (const auto& [symbol, name] : extra.members_of("dim_names")) {
    if (!name.text().empty()) names.emplace(symbol, name.text());
  }
  return names;
}

/// One entry of the signature, beside the graph's input or output that it describes.
struct Spec {
  std::string_view kind;
  Json details;
  Json argument;
};

std::vector<Spec> specs_of(const Json& specs, const Json& arguments) {
  const std::vector<Json> described = specs.items();
  const std::vector<Json> actual = arguments.items();
  if (described.size() != actual.size()) damaged("the program's signature does not match its graph");
  std::vector<Spec> result;
  for (std::size_t i = 0; i < actual.size(); ++i) {
    const auto [kind, details] =
        described[i].choice({"user_input", "parameter", "buffer", "tensor_constant", "token", "constant_input",
                             "user_output", "buffer_mutation", "parameter_mutation", "user_input_mutation"});
    result.push_back({kind, details, actual[i]});
  }
  return result;
}

bool is_users(const Spec& spec) {
  return spec.kind == "user_input" || spec.kind == "constant_input" || spec.kind == "user_output";
}

std::string_view placeholder_of(const Spec& spec) {
  const Json content = spec.argument.choice().value;
  return content.find("name") ? content["name"].text() : content["as_name"].text();
}

[[noreturn]] void refuse_spec(const Spec& spec) {
  if (spec.kind == "custom_obj") refuse_object(spec.details.text_of("custom_obj_name"));
  if (spec.kind == "loss_output" || spec.kind.starts_with("gradient_to_")) {
    fail("this is a training graph, which computes gradients; export the model's forward pass alone");
  }
  fail("the program's signature has the unknown kind " + in_quotes(spec.kind) +
       "; update opweave, or save with an older PyTorch");
}

class ProgramReader {
 public:
  ProgramReader(Reader& reader, Archive& archive, const Json& program)
      : reader_(reader),
        archive_(archive),
        program_(program),
        module_(program["graph_module"]),
        extra_(archive.extra_file(extra_file).value_or("{}"), extra_file),
        sizes_(reader, program, dimension_names(extra_.root())),
        shared_{reader, sizes_},
        graph_(shared_, module_["graph"]),
        weights_(reader) {
    shared_.inner_weight = std::bind_front(&ProgramReader::inner_weight, this);
  }

  void run() {
    read_inputs(specs_of(module_["signature"]["input_specs"], module_["graph"]["inputs"]));
    graph_.read_nodes();
    read_outputs(specs_of(module_["signature"]["output_specs"], module_["graph"]["outputs"]));
    add_guards(reader_, program_, extra_.root().find("guards"), shared_.inputs);
    weights_.add_examples(archive_, leaves_);
  }

 private:
  /// The name of a weight, and the attributes that lead to a tensor inside it.
  using Path = std::vector<std::string_view>;

  void read_inputs(const std::vector<Spec>& specs) {
    const auto names = input_names(module_, static_cast<std::size_t>(std::ranges::count_if(specs, is_users)));
    for (const Spec& spec : specs) {
      if (is_users(spec)) {
        const bool is_input = spec.kind == "user_input" && !extra_.root().find("inputs_are_nodes");
        leaves_.push_back(is_input ? add_input(spec, names[leaves_.size()]) : Arg());
      } else if (spec.kind == "parameter" || spec.kind == "buffer" || spec.kind == "tensor_constant") {
        graph_.bind(placeholder_of(spec),
                    weight(spec.details[std::string(spec.kind) + "_name"].text(), placeholder_of(spec)));
      } else if (spec.kind == "token") {
        graph_.bind(placeholder_of(spec), {});
      } else {
        refuse_spec(spec);
      }
    }
  }

  Arg add_input(const Spec& spec, std::string name) {
    Arg value = graph_.define(spec.argument);
    if (value.is_none()) return value;
    if (name.empty()) name = placeholder_of(spec);
    if (graph_.is_sparse(placeholder_of(spec))) refuse_sparse("the input " + in_quotes(name));
    reader_.input(name, value);
    shared_.inputs.emplace(std::move(name), value);
    return value;
  }

  /// `placeholder` is its name in the graph. An update has none, since an input has named the weight before.
  const Arg& weight(std::string_view name, std::string_view placeholder = {}) {
    const auto [entry, is_new] = by_name_.try_emplace(name);
    if (is_new) {
      entry->second = new_weight({name}, [&] { return graph_.tensor_type(placeholder); });
    }
    return entry->second;
  }

  /// It has the name of the weight that wraps it, with the attribute after that.
  Arg inner_weight(const Arg& outer, std::string_view attribute, const Type& type) {
    const auto found = outer.kind() == OPW_SOURCE ? paths_.find(outer.raw().as.i) : paths_.end();
    if (found == paths_.end()) return {};
    Path path = found->second;
    if (std::ssize(path) > most_nesting) over_limit("the nesting of tensor subclasses", most_nesting);
    path.push_back(attribute);
    const auto [entry, is_new] = inner_weights_.try_emplace(path);
    if (is_new) entry->second = new_weight(path, [&] { return type; });
    return entry->second;
  }

  Arg new_weight(const Path& path, const std::function<Type()>& recorded) {
    Arg added = saved_weight(path, recorded);
    paths_.emplace(added.raw().as.i, path);
    return added;
  }

  Arg saved_weight(const Path& path, const std::function<Type()>& recorded) {
    std::string name(path.front());
    const AttributePath attributes = std::span(path).subspan(1);
    for (const std::string_view attribute : attributes) name.append(".").append(attribute);
    const std::optional<Json> left_out = extra_.root().find("weights_left_out");
    if (const std::optional<Json> alias = left_out ? left_out->find(name) : std::nullopt)
      return reader_.declared_weight(std::string(alias->text()), recorded());
    const auto saved = archive_.weight(path.front(), attributes);
    if (const auto* tensor = std::get_if<SavedTensor>(&saved)) {
      // A class may save something other than what its attribute gives.
      if (!attributes.empty() && !has_type(tensor->layout, recorded()))
        refuse_subclass("the weight " + in_quotes(path.front()));
      return weights_.add(name, *tensor);
    }
    if (const auto* failed = std::get_if<Failed>(&saved)) return unreadable_weight(name, *failed);
    return reader_.declared_weight(name, recorded());
  }

  /// The signature lists unused weights too. The host reads this scalar, and fails, only if the outputs need it.
  Arg unreadable_weight(const std::string& name, const Failed& why) {
    const auto read = [why](std::uint64_t, std::span<std::byte>) { fail(why.reason); };
    return reader_.weight(name, reader_.storage(name, read, sizeof(float)), {.dtype = f32});
  }

  void read_outputs(const std::vector<Spec>& specs) {
    const auto names = output_names(module_, static_cast<std::size_t>(std::ranges::count_if(specs, is_users)));
    std::size_t leaf = 0;
    for (const Spec& spec : specs) {
      if (spec.kind == "token") continue;
      const Arg value = graph_.argument(spec.argument);
      if (is_users(spec)) {
        add_output(names[leaf++], value);
      } else if (spec.kind == "buffer_mutation") {
        reader_.update(weight(spec.details["buffer_name"].text()), value);
      } else if (spec.kind == "parameter_mutation") {
        reader_.update(weight(spec.details["parameter_name"].text()), value);
      } else if (spec.kind == "user_input_mutation") {
        reader_.update(graph_.value(spec.details["user_input_name"].text()), value);
      } else {
        refuse_spec(spec);
      }
    }
  }

  void add_output(const std::string& name, const Arg& value) {
    if (value.is_none()) return;
    if (value.kind() != OPW_SOURCE && !value.is_literal()) {
      fail("the program returns something that is no tensor or number, such as a string; return only those");
    }
    reader_.output(name, value);
  }

  Reader& reader_;
  Archive& archive_;
  Json program_;
  Json module_;
  JsonDocument extra_;
  SizeTable sizes_;
  GraphReader::Shared shared_;
  GraphReader graph_;
  Weights weights_;
  std::unordered_map<std::string_view, Arg> by_name_;  ///< the weights
  std::map<Path, Arg> inner_weights_;
  std::unordered_map<std::int64_t, Path> paths_;  ///< of both, by their handles
  Args leaves_;                                   ///< of the user's arguments, with none for one that is baked in
};

}  // namespace

void read_program(Reader& reader, Archive& archive) {
  const JsonDocument document = archive.program();
  check_schema(document.root());
  try {
    ProgramReader(reader, archive, document.root()).run();
  } catch (const Declined& declined) {  // it is a .pt2 file, so no other reader will do better
    damaged("the program is malformed: " + declined.reason);
  }
}

}  // namespace opweave::pt2
