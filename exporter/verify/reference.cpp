#include "exporter/verify/reference.hpp"

#include <algorithm>

#include "support/errors.hpp"
#include "support/text.hpp"

namespace opweave::impl {
namespace {

void require_answer(bool connected) {
  if (!connected)
    throw ExportError(Diagnostic::verification_failed, "the process that runs PyTorch ended without an answer");
}

/// The names of the last outputs before the written buffers, which --cut and --expose made.
std::vector<std::string> inner_outputs(const Subject& subject) {
  std::vector<std::string> names;
  for (const ProgramOutput& output : subject.program.outputs) {
    const auto asks_for_it = [&](const std::string& name) {
      return output.name == name || (output.name.starts_with(name + '_') &&
                                     output.name.find_first_not_of("0123456789", name.size() + 1) == std::string::npos);
    };
    if (subject.config.cut.empty() && std::ranges::none_of(subject.config.expose, asks_for_it)) {
      names.clear();
    } else {
      names.push_back(output.name);
    }
  }
  return names;
}

/// An input's position, or a weight's name.
Json state_of(const Update& update, const Program& program) {
  const auto input = std::ranges::find(program.inputs, update.target, &ProgramInput::value);
  return input != program.inputs.end() ? Json(input - program.inputs.begin())
                                       : Json(program.values[update.target].name);
}

TensorPtr take(Arrays& arrays, const std::string& name) {
  const auto entry = arrays.extract(name);
  return entry ? entry.mapped() : nullptr;
}

}  // namespace

Reference::Reference(const Subject& subject, std::filesystem::path source)
    : subject_(subject),
      source_(std::move(source)),
      socket_(source_.empty() ? std::nullopt : Socket::inherited("OPWEAVE_REFERENCE_FD")) {}

void Reference::give_up(std::string why) {
  socket_.reset();
  obstacle_ = std::move(why);
}

void Reference::send_part(std::span<const std::byte> bytes) const {
  const std::uint64_t length = bytes.size();
  require_answer(socket_->send(std::as_bytes(std::span(&length, 1)), subject_.checkpoint) &&
                 socket_->send(bytes, subject_.checkpoint));
}

std::string Reference::receive_part() const {
  std::uint64_t length = 0;
  require_answer(socket_->receive(std::as_writable_bytes(std::span(&length, 1)), subject_.checkpoint));
  std::string part(length, '\0');
  require_answer(socket_->receive(std::as_writable_bytes(std::span(part)), subject_.checkpoint));
  return part;
}

std::optional<Arrays> Reference::ask(const Json& request, const Tensors& tensors, std::string& error) {
  if (!available()) return std::nullopt;
  const Json message = Json::object(
      {{"program", subject_.config.program},
       {"trusted", subject_.config.trust_remote_code},
       {"inputs", json_array(subject_.program.inputs, [](const ProgramInput& input) { return Json(input.name); })},
       {"run", request}});
  for (const std::string& text : {json_text(message), source_.string()}) send_part(std::as_bytes(std::span(text)));
  for (const TensorPtr& tensor : tensors) send_part(tensor->bytes());
  const std::string status = receive_part();
  std::string content = receive_part();
  if (status == "done") return read_npz(std::as_bytes(std::span(content)));
  if (status != "rejected") give_up(content);
  error = std::move(content);
  return std::nullopt;
}

Tensors Reference::examples() {
  std::string error;
  Arrays arrays = ask({}, {}, error).value_or(Arrays{});
  Tensors examples;
  for (std::size_t i = 0; i < subject_.required_inputs().size(); ++i) examples.push_back(take(arrays, cat("in", i)));
  return examples;
}

Reference::Answer Reference::run(const Arrays& inputs, const std::vector<std::string>& modules, int round) {
  const Program& program = subject_.program;
  Tensors tensors;
  std::vector<Json> types;
  for (std::size_t i = 0; i < program.inputs.size(); ++i) {
    const RecordedType& type = subject_.source_type(i);
    const TensorPtr& given = inputs.at(subject_.required_inputs()[i]->name);
    tensors.push_back(given->dtype() == real_of(type.dtype) ? given : converted(given, real_of(type.dtype)));
    types.push_back(Json::object({{"dtype", name_of(type.dtype)},
                                  {"shape", json_array(given->shape(), [](std::int64_t size) { return Json(size); })},
                                  {"number", type.kind != OPW_TENSOR}}));
  }
  const std::vector<std::string> inner = inner_outputs(subject_);
  std::vector<std::string> watched = modules;
  watched.insert(watched.end(), inner.begin(), inner.end());
  const Json request = Json::object(
      {{"types", Json(types)},
       {"states", json_array(program.updates, [&](const Update& update) { return state_of(update, program); })},
       {"modules", watched},
       {"round", round},
       {"float16", subject_.config.float16}});

  Answer answer;
  std::optional<Arrays> arrays = ask(request, tensors, answer.error);
  if (!arrays) return answer;
  Expected& expected = answer.expected.emplace();
  const std::size_t first_state = subject_.model.output_names.size() - program.updates.size();
  expected.flat_outputs = first_state - inner.size();
  if (subject_.config.cut.empty()) {
    Tensors& flat = expected.flat.emplace();
    while (const TensorPtr result = take(*arrays, cat("out", flat.size()))) flat.push_back(result);
  }
  for (std::size_t i = 0; i < watched.size(); ++i) {
    const TensorPtr result = take(*arrays, cat("module", i));
    if (result && i < modules.size()) expected.others[watched[i]] = result;
    if (result && i >= modules.size()) expected.outputs[expected.flat_outputs + i - modules.size()] = {result};
  }
  // After a cut, the rest of the program may write to a state again.
  for (std::size_t i = 0; i < program.updates.size() && subject_.config.cut.empty(); ++i) {
    if (const TensorPtr state = take(*arrays, cat("state", i))) expected.outputs[first_state + i] = {state};
  }
  return answer;
}

}  // namespace opweave::impl
