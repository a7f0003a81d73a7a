#include "ir/tensors/input.hpp"

#include <algorithm>

#include "support/errors.hpp"
#include "support/os/descriptor.hpp"
#include "support/text.hpp"

namespace opweave::impl {
namespace {

[[noreturn]] void cannot_read(const std::filesystem::path& path, std::string_view why) {
  throw ExportError(Diagnostic::unreadable_model,
                    cat("cannot read ", path.empty() ? "the model" : path.string(), ": ", why));
}

void check_range(const Input& input, std::uint64_t offset, std::uint64_t length) {
  if (offset > input.size() || length > input.size() - offset) {
    cannot_read(input.path(), "it ends too early; download or save it again");
  }
}

/// Read piece by piece: a mapping would count against the address space, and crash if the file shrank.
class FileInput final : public Input {
 public:
  explicit FileInput(std::filesystem::path path) : path_(std::move(path)), file_(Descriptor::open_for_reading(path_)) {
    using enum std::filesystem::file_type;
    if (!file_) cannot_read(path_, system_reason());
    const auto [type, size] = file_.status();
    if (type == directory) cannot_read(path_, "it is a folder; name the model's file, or zip an unpacked one");
    if (type != regular) cannot_read(path_, "it is a pipe or a device; save the model to a file first");
    size_ = size;
  }

  [[nodiscard]] const std::filesystem::path& path() const override { return path_; }
  [[nodiscard]] std::uint64_t size() const override { return size_; }
  void read(std::uint64_t offset, std::span<std::byte> out) const override {
    check_range(*this, offset, out.size());
    try {
      if (!file_.read_at(offset, out)) cannot_read(path_, "it shrank while it was being read");
    } catch (const std::system_error& error) {
      cannot_read(path_, error.code().message());
    }
  }

 private:
  std::filesystem::path path_;
  Descriptor file_;
  std::uint64_t size_ = 0;
};

class MemoryInput final : public Input {
 public:
  explicit MemoryInput(std::span<const std::byte> bytes) : bytes_(bytes) {}

  [[nodiscard]] const std::filesystem::path& path() const override { return no_path_; }
  [[nodiscard]] std::uint64_t size() const override { return bytes_.size(); }
  void read(std::uint64_t offset, std::span<std::byte> out) const override {
    check_range(*this, offset, out.size());
    std::ranges::copy(bytes_.subspan(offset, out.size()), out.begin());
  }

 private:
  std::filesystem::path no_path_;
  std::span<const std::byte> bytes_;
};

}  // namespace

std::shared_ptr<const Input> Input::open(const std::filesystem::path& path) {
  return std::make_shared<FileInput>(path);
}

std::shared_ptr<const Input> Input::view(std::span<const std::byte> bytes) {
  return std::make_shared<MemoryInput>(bytes);
}

}  // namespace opweave::impl
