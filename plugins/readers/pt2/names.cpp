#include "names.hpp"

#include <map>

#include "plugins/common/zip/limits.hpp"

namespace opweave::pt2 {

using namespace common;
namespace {

constexpr std::size_t longest_name = 1024;

struct Leaf {
  std::string path;      ///< every key and position
  std::string from_key;  ///< the same without the positions before the first key
};

std::string joined(const std::string& front, const std::string& back) {
  return (front.empty() ? back : front + "_" + back).substr(0, longest_name);
}

/// Lists the leaves of PyTorch's tree specs.
class Flattener {
 public:
  explicit Flattener(const Json& module) {
    for (const auto& [type, fields] : module.members_of("treespec_namedtuple_fields")) tuples_.emplace(type, fields);
  }

  /// `keys` replaces the node's own.
  void add(const Json& node, const Leaf& above, int depth, std::vector<std::string> keys = {}) {
    if (depth > most_nesting) over_limit("the nesting of inputs or outputs", most_nesting);
    if (!node.find("type")) {
      leaves_.push_back(above);
      return;
    }
    if (keys.empty()) keys = keys_of(node);
    const std::vector<Json> children = node["children_spec"].items();
    for (std::size_t i = 0; i < children.size(); ++i) {
      const bool keyed = i < keys.size();
      const std::string step = keyed ? keys[i] : std::to_string(i);
      add(children[i], {joined(above.path, step), keyed || !above.from_key.empty() ? joined(above.from_key, step) : ""},
          depth + 1);
    }
  }

  [[nodiscard]] const std::vector<Leaf>& leaves() const { return leaves_; }

 private:
  [[nodiscard]] std::vector<std::string> keys_of(const Json& node) const {
    std::optional<Json> context = node.find("context");
    std::optional<JsonDocument> inner;
    if (context && context->is_text()) {
      if (const auto tuple = tuples_.find(context->text()); tuple != tuples_.end()) {
        context = tuple->second.find("field_names");
      } else if (context->text().starts_with('[')) {
        context = inner.emplace(std::string(context->text()), "context").root();
      }
    }
    if (context && context->is_object()) context = context->find("dict_context");  // of a defaultdict
    if (!context || !context->is_list()) return {};
    std::vector<Json> items = context->items();
    if (!items.empty() && items.front().is_list()) items = items.front().items();  // a dataclass's fields
    std::vector<std::string> keys;
    keys.reserve(items.size());
    for (const Json& item : items) keys.push_back(item.printed());
    return keys;
  }

  std::map<std::string_view, Json> tuples_;
  std::vector<Leaf> leaves_;
};

std::optional<Json> root_signature(const Json& module) {
  const std::vector<Json> calls = module.items_of("module_call_graph");
  return calls.empty() ? std::nullopt : calls.front().find("signature");
}

/// A spec is JSON inside a string: [version, root].
Json root_of(const JsonDocument& spec) {
  const std::vector<Json> parts = spec.root().items();
  if (parts.size() != 2) damaged("the program's description of its inputs or outputs is malformed");
  return parts[1];
}

}  // namespace

std::vector<std::string> input_names(const Json& module, std::size_t count) {
  std::vector<std::string> names(count);
  const std::optional<Json> signature = root_signature(module);
  if (!signature) return names;
  const JsonDocument spec(std::string((*signature)["in_spec"].text()), "in_spec");
  const std::vector<Json> args_and_kwargs = root_of(spec).items_of("children_spec");
  if (args_and_kwargs.size() != 2) return names;
  std::vector<std::string> parameters;
  for (const Json& name : signature->items_of("forward_arg_names")) parameters.emplace_back(name.text());
  Flattener flattener(module);
  flattener.add(args_and_kwargs[0], {}, 0, parameters);
  flattener.add(args_and_kwargs[1], {}, 0);
  if (flattener.leaves().size() != count) return names;
  std::map<std::string_view, int> uses;
  for (const Leaf& leaf : flattener.leaves()) ++uses[leaf.from_key];
  if (uses.size() != count) return names;
  for (std::size_t i = 0; i < count; ++i) names[i] = flattener.leaves()[i].from_key;
  return names;
}

std::vector<std::string> output_names(const Json& module, std::size_t count) {
  std::vector<std::string> names(count);
  const std::optional<Json> signature = root_signature(module);
  if (!signature) return names;
  const JsonDocument spec(std::string((*signature)["out_spec"].text()), "out_spec");
  Flattener flattener(module);
  flattener.add(root_of(spec), {}, 0);
  if (flattener.leaves().size() != count) return names;
  std::map<std::string_view, int> uses;
  for (const Leaf& leaf : flattener.leaves()) ++uses[leaf.from_key];
  for (std::size_t i = 0; i < count; ++i) {
    const Leaf& leaf = flattener.leaves()[i];
    names[i] = leaf.from_key.empty() || uses[leaf.from_key] == 1 ? leaf.from_key : "output_" + leaf.path;
  }
  return names;
}

}  // namespace opweave::pt2
