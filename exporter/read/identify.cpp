#include "exporter/read/identify.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <cstring>

#include "support/text.hpp"

namespace opweave::impl {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view how_to_save =
    R"(save it with torch.export.save(torch.export.export(model, example_inputs), "model.pt2"))";

std::string excerpt(const Input& input, std::uint64_t offset, std::uint64_t length) {
  std::string text(std::min(length, input.size() - offset), '\0');
  input.read(offset, std::as_writable_bytes(std::span(text)));
  return text;
}

bool has(std::string_view text, std::string_view part) { return text.find(part) != std::string_view::npos; }

std::string without_graph(std::string_view what) {
  return cat("this is ", what, ", which holds weights but no graph; load it into its model in PyTorch, then ",
             how_to_save);
}

/// The last record of a zip archive tells where the listing before it ends. One that does not fit is that of a nested
/// archive, in a file that is cut off.
bool has_its_end(std::string_view tail, std::uint64_t tail_offset) {
  constexpr std::size_t record_bytes = 22;
  constexpr std::uint64_t zip64_records_bytes = 76;
  const std::size_t record = tail.rfind("PK\5\6");
  if (record == std::string_view::npos || tail.size() - record < record_bytes) return false;
  std::array<std::uint32_t, 2> size_and_offset{};
  std::memcpy(size_and_offset.data(), &tail[record + 12], sizeof(size_and_offset));
  const auto [size, offset] = size_and_offset;
  return offset == UINT32_MAX || tail_offset + record - size - offset <= zip64_records_bytes;
}

/// A zip archive lists its members' names at its end.
std::string describe_zip(const Input& input) {
  constexpr std::uint64_t listing = 4 << 20;
  const std::string tail = excerpt(input, input.size() - std::min(input.size(), listing), listing);
  if (!has_its_end(tail, input.size() - tail.size())) {
    return cat("this zip archive is cut off after ", input.size(), " bytes; download or save it again");
  }
  if (has(tail, "/archive_format") || has(tail, "serialized_exported_program.json")) {
    return "this .pt2 archive is cut off or damaged, or the pt2 plugin is missing; download or save it again, and "
           "see whether `opweave packs` lists pt2";
  }
  if (has(tail, "/constants.pkl") && has(tail, "/code/")) {
    return cat(
        "this is TorchScript, which needs the torchscript plugin: run `pip install opweave-torchscript`, or take "
        "the original model and ",
        how_to_save);
  }
  if (has(tail, "/data.pkl")) return without_graph("a torch.save checkpoint");
  if (has(tail, ".pt2")) return "this zip archive has a .pt2 file inside; unpack it and export that file";
  if (has(tail, ".npy")) return cat("this is a NumPy archive, which holds no graph; take the model and ", how_to_save);
  return cat("this zip archive holds no PyTorch program; take the model and ", how_to_save);
}

bool is_html(std::string_view head) {
  std::string lower(trim(head.starts_with("\xEF\xBB\xBF") ? head.substr(3) : head));
  for (char& c : lower) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return lower.starts_with('<') && (has(lower, "html") || has(lower, "<head") || lower.starts_with("<?xml"));
}

/// The length of a JSON header in 8 bytes, then that header.
bool is_safetensors(std::string_view head) {
  return head.size() > 9 && head.substr(4, 5) == "\0\0\0\0{"sv &&
         (has(head, "data_offsets") || has(head, "__metadata__"));
}

/// A ModelProto starts with a small ir_version, and goes on with another of its first fields.
bool is_onnx(std::string_view head) {
  return head.size() > 3 && head[0] == '\x08' && head[1] > 0 && head[1] < 32 &&
         has("\x12\x1a\x22\x28\x32\x3a\x42", head.substr(2, 1));
}

}  // namespace

std::string describe_file(const Input& input) {
  if (input.size() == 0) return "this file is empty; download or save it again";
  const std::string head = excerpt(input, 0, 4096);
  if (head.starts_with("PK")) return describe_zip(input);
  if (head.starts_with("version ") && has(head, "git-lfs")) {
    return "this is a Git LFS pointer, not the model; fetch the real file with `git lfs pull`";
  }
  if (is_html(head)) {
    return "this is an HTML page, not a model; download the raw file, signing in first if the site asks for it";
  }
  if (is_safetensors(head)) return without_graph("a safetensors file");
  if (head.starts_with("GGUF")) return without_graph("a GGUF file");
  if (head.starts_with("\x80\x02\x8a\x0a\x6c\xfc\x9c\x46")) return without_graph("an old torch.save checkpoint");
  if (head.size() > 1 && head[0] == '\x80' && head[1] >= 2 && head[1] <= 5) {
    return cat("this is a Python pickle, which holds no graph; take the model and ", how_to_save);
  }
  if (is_onnx(head)) return "this is an ONNX model already; export the .pt2 file that it was made from";
  if (head.starts_with("\x1f\x8b") || head.starts_with("\x28\xb5\x2f\xfd") || head.starts_with("\xfd\x37zXZ")) {
    return "this file is compressed; unpack it and export the model inside";
  }
  return cat("this is not a saved PyTorch program; take the model and ", how_to_save);
}

}  // namespace opweave::impl
