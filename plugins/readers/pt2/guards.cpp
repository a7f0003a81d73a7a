#include "guards.hpp"

#include <set>

namespace opweave::pt2 {
namespace {

constexpr auto nowhere = std::string_view::npos;
constexpr std::string_view size_call = ".size()[";

/// L['batch']['ids'][0].mask is the input batch_ids_0_mask. With **kwargs, the first part is no part of the name.
const InputsByName::value_type* input_at(std::string_view path, const InputsByName& inputs) {
  std::string name;
  std::size_t second_part = 0;
  while (!path.empty()) {
    const std::string_view part = path.substr(0, path.find_first_of("[]'."));
    path.remove_prefix(std::max<std::size_t>(part.size(), 1));
    if (part.empty()) continue;
    if (!name.empty()) name += '_';
    if (second_part == 0) second_part = name.size();
    name += part;
  }
  auto found = inputs.find(name);
  if (found == inputs.end()) found = inputs.find(name.substr(second_part));
  return found != inputs.end() ? &*found : nullptr;
}

/// The length of the path at the front of `text`, such as L['batch']['ids'][0].mask, without a method that it calls.
std::size_t path_length(std::string_view text) {
  std::size_t end = 1;
  while (end < text.size()) {
    std::size_t next = nowhere;
    if (text.substr(end).starts_with("['")) {
      next = text.find("']", end + 2) + 1;
    } else if (text[end] == '[') {
      next = text.find(']', end);
    } else if (text[end] == '.') {
      next = std::min(text.find_first_of(".[() ,*", end + 1), text.size()) - 1;
      if (next + 1 < text.size() && text[next + 1] == '(') break;
    }
    if (next == nowhere || next <= end) break;
    end = next + 1;
  }
  return end;
}

/// None for a guard on how an input lies in memory, which an ONNX model does not see.
std::optional<std::string> in_input_names(std::string_view guard, const InputsByName& inputs) {
  if (guard.find(".stride()") != nowhere || guard.find(".storage_offset()") != nowhere) return std::nullopt;
  std::string text;
  for (std::size_t start = guard.find("L["); start != nowhere; start = guard.find("L[")) {
    text += guard.substr(0, start);
    guard.remove_prefix(start);
    const std::size_t length = path_length(guard);
    const auto* input = input_at(guard.substr(1, length - 1), inputs);
    text += input != nullptr ? input->first : guard.substr(0, length);
    guard.remove_prefix(length);
    if (!guard.starts_with(size_call)) continue;
    text += ".shape[";
    guard.remove_prefix(size_call.size());
  }
  return text += guard;
}

}  // namespace

void add_guards(Reader& reader, const Json& program, const std::optional<Json>& traced, const InputsByName& inputs) {
  if (traced) {
    for (const Json& guard : traced->items()) {
      const std::optional<Json> line = guard.find("line");
      const std::optional<Json> from_user_code = guard.find("from_user_code");
      const Attributes place{{"file", guard.text_of("file")},
                             {"line", line ? Arg(line->integer()) : Arg()},
                             {"code", guard.text_of("code")}};
      if (const auto text = in_input_names(guard["text"].text(), inputs))
        reader.assumption(*text, from_user_code ? std::optional(from_user_code->truth()) : std::nullopt, place);
    }
    return;
  }
  std::set<std::string> stated;
  for (const Json& guard : program.items_of("guards_code")) {
    const std::optional<std::string> text = in_input_names(guard.text(), inputs);
    if (text && stated.insert(*text).second) reader.assumption(*text);
  }
}

}  // namespace opweave::pt2
