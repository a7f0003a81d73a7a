#include "support/os/output_path.hpp"

#include "support/errors.hpp"
#include "support/text.hpp"

namespace opweave::impl {
namespace {

namespace fs = std::filesystem;

/// The links there, such as /proc/self/fd/1 behind /dev/stdout, stand for open files, which may have no name.
bool is_open_file(const fs::path& link) { return link.native().starts_with("/proc/"); }

}  // namespace

void cannot_write(const fs::path& path, std::string_view why) {
  throw ExportError(Diagnostic::write_failed, cat("cannot write ", path.string(), ": ", why));
}

bool is_taken(const fs::path& path) {
  std::error_code unknown;
  return fs::exists(fs::symlink_status(path, unknown));
}

fs::path real_path(const fs::path& path) {
  constexpr int most_links = 40;
  std::error_code error;
  fs::path real = fs::absolute(path, error);
  for (int links = 0; links < most_links; ++links) {
    if (const fs::path folder = fs::canonical(real.parent_path(), error); !error) real = folder / real.filename();
    if (!fs::is_symlink(real, error) || is_open_file(real)) break;
    real = real.parent_path() / fs::read_symlink(real, error);
  }
  return real;
}

const UsedFile* find_file(const fs::path& path, std::span<const UsedFile> files) {
  const fs::path real = real_path(path);
  for (const UsedFile& file : files) {
    std::error_code missing;
    if (!file.path.empty() && (real == real_path(file.path) || fs::equivalent(path, file.path, missing))) return &file;
  }
  return nullptr;
}

OutputPath resolve_output(const fs::path& path, std::span<const UsedFile> others) {
  using enum fs::file_type;
  std::error_code error;
  const fs::file_type type = fs::status(path, error).type();
  if (type == none) cannot_write(path, error.message());
  if (!path.has_filename() || type == directory) cannot_write(path, "it is a folder");
  if (type == block || type == socket) cannot_write(path, "it is not a regular file");
  if (const UsedFile* other = type == character ? nullptr : find_file(path, others)) {
    cannot_write(path, cat("it is ", other->role, "; choose another name"));
  }
  const fs::path file = real_path(path);
  if (!fs::is_directory(file.parent_path(), error)) cannot_write(path, "its folder does not exist");
  return {file, type == character || type == fifo || (is_open_file(file) && fs::is_symlink(file, error))};
}

}  // namespace opweave::impl
