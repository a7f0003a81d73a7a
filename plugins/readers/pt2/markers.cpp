// The nodes that the capture of a checkpoint adds. python/opweave/_capture/markers.py describes them.
#include <ranges>

#include "graph.hpp"
#include "plugins/common/zip/limits.hpp"

namespace opweave::pt2 {

using namespace common;
namespace {

/// "input" for the node torch.ops.weave.input.default, and "" for one of another namespace.
std::string_view marker_of(const Json& node) {
  constexpr std::string_view prefix = "torch.ops.weave.";
  const std::string_view target = node["target"].text();
  if (!target.starts_with(prefix)) return "";
  return target.substr(prefix.size(), target.rfind('.') - prefix.size());
}

Json operand(const Json& node, std::string_view name) {
  for (const Json& input : node["inputs"].items()) {
    if (input["name"].text() == name) return input["arg"];
  }
  damaged("a node lacks its argument " + in_quotes(name));
}

Json result_of(const Json& node) {
  const std::vector<Json> outputs = node["outputs"].items();
  if (outputs.size() != 1) damaged("a node has the wrong number of results");
  return outputs.front();
}

/// Up to and with the next marker `last`. Neither layers nor scans nest in their own kind.
std::span<const Json> until(std::span<const Json> nodes, std::string_view last) {
  for (std::size_t i = 1; i < nodes.size() && marker_of(nodes[i]) != marker_of(nodes[0]); ++i) {
    if (marker_of(nodes[i]) == last) return nodes.first(i + 1);
  }
  damaged("the program lacks a node " + in_quotes(last));
}

std::span<const Json> inside(std::span<const Json> marked) { return marked.subspan(1, marked.size() - 2); }

}  // namespace

std::size_t GraphReader::read_marker(std::span<const Json> nodes) {
  const Json& node = nodes.front();
  const std::string_view marker = marker_of(node);
  if (marker == "input") {
    const auto name = argument(operand(node, "name")).as<std::string>();
    const Arg input = shared_.inputs[name] = new_tensor(result_of(node)["as_tensor"]["name"].text());
    const Arg is_state = argument(operand(node, "is_state"));
    Context& cx = shared_.reader.context();
    cx.check(cx.api().source_role(cx.handle(), OPW_ROLE_INPUT, name.c_str(), input.raw(), is_state.raw()));
  } else if (marker == "weights") {
    const auto names = argument(operand(node, "names")).as<std::vector<std::string>>();
    const std::vector<Json> results = result_of(node)["as_tensors"].items();
    if (results.size() != names.size()) damaged("a node has the wrong number of results");
    for (std::size_t i = 0; i < names.size(); ++i) {
      const std::string_view own_name = results[i]["name"].text();
      bind(own_name, shared_.reader.declared_weight(names[i], tensor_type(own_name)));
    }
  } else if (marker == "layer_begin") {
    const Layer layer = until(nodes, "layer_end");
    read_nodes(inside(layer));
    layers_[argument(operand(node, "id")).as<std::int64_t>()] = layer;
    return layer.size();
  } else if (marker == "layer_repeat") {
    repeat_layer(node);
  } else if (marker == "scan_begin") {
    const std::span<const Json> scan = until(nodes, "scan_end");
    read_scan(scan);
    return scan.size();
  } else {
    return 0;
  }
  return 1;
}

/// A tensor that stands twice among the names has the same value both times.
void GraphReader::bind_all(const Json& names, const Args& values) {
  const std::vector<Json> tensors = names.choice().value.items();
  if (tensors.size() != values.size()) damaged("a repeated layer has other operands than the first");
  for (std::size_t i = 0; i < values.size(); ++i) scopes_.back().emplace(tensors[i]["name"].text(), values[i]);
}

void GraphReader::repeat_layer(const Json& node) {
  const auto found = layers_.find(argument(operand(node, "id")).as<std::int64_t>());
  if (found == layers_.end() || scopes_.size() > 1) damaged("the program repeats a layer that it does not have");
  const Layer layer = found->second;
  const auto inputs = argument(operand(node, "inputs")).as<Args>();
  copy_ = {operand(layer.front(), "path")["as_string"].text(), operand(node, "path")["as_string"].text(),
           "_copy" + std::to_string(++shared_.copies)};
  scopes_.emplace_back();
  bind_all(operand(layer.front(), "inputs"), inputs);
  read_nodes(inside(layer));
  const auto outputs = argument(operand(layer.back(), "outputs")).as<Args>();
  scopes_.pop_back();
  copy_.reset();
  bind_all(result_of(node), outputs);
}

void GraphReader::move_into_copy(Operation& operation, std::list<std::string>& texts) const {
  const std::string original(copy_->original_path);
  operation.name += copy_->suffix;
  for (auto& [key, paths] : operation.metadata) {
    if (key != "module" && key != "modules") continue;
    std::string& moved = texts.emplace_back();
    for (const auto part : std::views::split(paths, ';')) {
      std::string path(part.begin(), part.end());
      if (path == original || path.starts_with(original + '.')) path.replace(0, original.size(), copy_->path);
      moved += (moved.empty() ? "" : ";") + path;
    }
    paths = moved;
  }
}

void GraphReader::read_scan(std::span<const Json> nodes) {
  const auto joined_operands = [&](const Json& node, std::string_view rest) {
    auto all = argument(operand(node, "states")).as<Args>();
    for (const Arg& each : argument(operand(node, rest)).as<Args>()) all.push_back(each);
    return all;
  };
  const Arg states = argument(operand(nodes.front(), "states"));
  const Arg sequences = argument(operand(nodes.front(), "sequences"));
  shared_.reader.open_block();
  scopes_.emplace_back();
  const auto inputs = define(result_of(nodes.front())).as<Args>();
  read_nodes(inside(nodes));
  const Arg body = shared_.reader.close_block(inputs, joined_operands(nodes.back(), "rows"));
  scopes_.pop_back();
  Operation scan{"higher_order::scan",
                 std::string(nodes.back().text_of("name")) + (copy_ ? copy_->suffix : ""),
                 {{"", body}, {"", states}, {"", sequences}, {"", Arg::container(OPW_LIST, {})}},
                 define(result_of(nodes.back())).as<Args>()};
  shared_.reader.node(scan);
}

}  // namespace opweave::pt2
