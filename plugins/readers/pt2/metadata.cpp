#include "metadata.hpp"

#include <array>

namespace opweave::pt2 {
namespace {

constexpr auto not_found = std::string_view::npos;
/// The path of the nodes that PyTorch's own passes add.
constexpr std::string_view no_module = "_empty_nn_module_stack_from_metadata_hook";

/// Takes the text before `separator`, or all of it, from the front of `rest`.
std::string_view take_until(std::string_view& rest, std::string_view separator) {
  const std::string_view front = rest.substr(0, rest.find(separator));
  rest.remove_prefix(std::min(rest.size(), front.size() + separator.size()));
  return front;
}

/// Strict export writes a path as Python: getattr(L['self'].blocks, '0').conv is blocks.0.conv.
std::string dotted(std::string_view python) {
  python.remove_prefix(python.find("L['"));
  take_until(python, "]");
  std::string path;
  while (!python.empty()) {
    const std::string_view word = python.substr(0, python.find_first_of(".,()[]' "));
    python.remove_prefix(std::max<std::size_t>(word.size(), 1));
    if (!word.empty() && word != "_modules") path.append(path.empty() ? "" : ".").append(word);
  }
  return path;
}

bool is_torch_itself(std::string_view file) {
  constexpr std::array<std::string_view, 4> folders{"-packages/torch/", "-packages\\torch\\", "/torch/nn/", "/torch/_"};
  return file.starts_with("<eval_with_key>") ||
         std::ranges::any_of(folders, [&](std::string_view folder) { return file.find(folder) != not_found; });
}

}  // namespace

NodeMetadata::NodeMetadata(const Json& node) {
  const std::optional<Json> metadata = node.find("metadata");
  if (!metadata) return;
  add_modules(metadata->text_of("nn_module_stack"));
  add_source_line(metadata->text_of("stack_trace"));
  add_custom(metadata->text_of("custom"));
}

/// Each entry is "key,path,class", and only the path may hold commas.
void NodeMetadata::add_modules(std::string_view stack) {
  std::string all;
  std::string_view innermost;
  while (!stack.empty()) {
    std::string_view path = take_until(stack, ";");
    take_until(path, ",");
    path = path.substr(0, path.rfind(','));
    if (path.find("L['") != not_found) path = keep(dotted(path));
    if (path.empty() || path == no_module) continue;
    all.append(all.empty() ? "" : ";").append(path);
    innermost = path;
  }
  if (all.empty()) return;
  entries_.emplace_back("module", innermost);
  entries_.emplace_back("modules", keep(std::move(all)));
}

/// Each frame is `File "path", line 12, in function`, and perhaps its code on the next line.
void NodeMetadata::add_source_line(std::string_view trace) {
  constexpr std::string_view opening = "File \"";
  std::string_view chosen;
  for (std::size_t start = trace.rfind(opening); start != not_found; start = trace.rfind(opening)) {
    const std::string_view frame = trace.substr(start + opening.size());
    trace = trace.substr(0, start);
    const bool users = !is_torch_itself(frame.substr(0, frame.find('"')));
    if (users || chosen.empty()) chosen = frame;
    if (users) break;
  }
  if (chosen.empty()) return;
  std::string_view place = take_until(chosen, "\n");
  entries_.emplace_back("file", take_until(place, "\", line "));
  entries_.emplace_back("line", take_until(place, ","));
  const std::string_view code = take_until(chosen, "\n");
  if (const std::size_t start = code.find_first_not_of(' '); start != not_found) {
    entries_.emplace_back("code", code.substr(start));
  }
}

void NodeMetadata::add_custom(std::string_view json) {
  if (json.empty()) return;
  constexpr std::array<std::string_view, 5> reserved{"module", "modules", "file", "line", "code"};
  const JsonDocument document(std::string(json), "custom");
  if (!document.root().is_object()) return;
  for (const auto& [key, value] : document.root().members()) {
    if (std::ranges::count(reserved, key) == 0) entries_.emplace_back(keep(std::string(key)), keep(value.printed()));
  }
}

}  // namespace opweave::pt2
