#include "exporter/write/data_files.hpp"

#include <algorithm>
#include <set>

#include "exporter/write/locations.hpp"
#include "support/os/temporary_file.hpp"
#include "support/text.hpp"
#include "support/utf8.hpp"

namespace opweave::impl {
namespace {

namespace fs = std::filesystem;

fs::path folder_of(const fs::path& path) {
  std::error_code error;
  return fs::canonical(fs::absolute(path, error).parent_path(), error);
}

/// The data files that the models beside `output`, and beside the file that it leads to, refer to. A model may have
/// any name, so each file is looked at.
std::vector<UsedFile> data_of_other_models(const fs::path& output) {
  const fs::path replaced = real_path(output);
  std::vector<UsedFile> files;
  for (const fs::path& folder : std::set{folder_of(output), replaced.parent_path()}) {
    std::error_code error;
    for (fs::directory_iterator entry(folder, error), end; entry != end; entry.increment(error)) {
      const fs::path& path = entry->path();
      if (!entry->is_regular_file(error) || is_temporary(path)) continue;
      const fs::path model = entry->is_symlink(error) ? real_path(path) : path;
      if (model == replaced) continue;
      for (const std::string& location : data_locations(model).value_or(std::set<std::string>{})) {
        for (const fs::path& base : std::set{folder, model.parent_path()}) {
          files.push_back({real_path(base / location), cat("the data file of ", path.filename().string())});
        }
      }
    }
  }
  return files;
}

/// By its name alone: a hard link keeps its content when another of the file's names is replaced.
const UsedFile* find_name(const fs::path& path, const std::vector<UsedFile>& files) {
  const auto found = std::ranges::find(files, real_path(path), &UsedFile::path);
  return found != files.end() ? &*found : nullptr;
}

std::string data_name(const fs::path& model, int number, std::string_view suffix) {
  return cat(model.filename().string(), number > 1 ? cat('.', number) : "", suffix);
}

bool is_data_name(std::string_view name, const fs::path& model) {
  const std::string stem = model.filename().string();
  if (!name.starts_with(stem) || name.size() < stem.size() + 5) return false;
  if (!name.ends_with(".data") && !name.ends_with("_data")) return false;
  if (name.size() > stem.size() + 5 && name[stem.size()] != '.') return false;
  return name.substr(stem.size(), name.size() - stem.size() - 5).find_first_not_of(".0123456789") == std::string::npos;
}

}  // namespace

DataPath choose_data_path(const fs::path& output, std::span<const UsedFile> others, std::string_view suffix) {
  const fs::path model = real_path(output);
  const fs::path folder = model.parent_path();
  if (data_name(model, 1, suffix).find("..") != std::string::npos) {
    cannot_write(output, "ONNX does not allow two dots, '..', in the name of a data file; choose another name");
  }
  if (!is_utf8(data_name(model, 1, suffix)))
    cannot_write(output, "the name of a data file must be UTF-8; choose another name");

  // A model whose data file is missing counts too: it would run with the new weights.
  const std::vector<UsedFile> needed = data_of_other_models(output);
  DataPath data;
  for (int number = 1;; ++number) {
    data.location = data_name(model, number, suffix);
    const fs::path path = folder / data.location;
    const fs::path beside_link = folder_of(output) / data.location;
    const UsedFile* user = find_name(path, needed);
    if (user == nullptr) user = find_name(beside_link, needed);
    if (user != nullptr || (is_taken(beside_link) && real_path(beside_link) != real_path(path))) {
      if (number == 1) data.why_renamed = cat(data.location, " is ", user != nullptr ? user->role : "another file");
      continue;
    }
    const OutputPath resolved = resolve_output(path, others);
    if (resolved.stream) cannot_write(path, "external data needs a regular file");
    if (resolved.file == model) cannot_write(path, "it is a link to the model; remove it");
    if (*resolved.file.lexically_relative(folder).begin() == "..") {
      cannot_write(path, "it is a link out of the model's folder, and runtimes load no weights from there; remove it");
    }
    data.file = resolved.file;
    if (beside_link != path && !is_taken(beside_link)) data.link = beside_link;
    return data;
  }
}

std::vector<fs::path> own_data_files(const fs::path& output, std::span<const UsedFile> others) {
  const fs::path model = real_path(output);
  std::vector<fs::path> files;
  for (const std::string& location : data_locations(model).value_or(std::set<std::string>{})) {
    if (!is_data_name(location, model)) continue;
    const fs::path& path = files.emplace_back(model.parent_path() / location);
    const fs::path beside_link = folder_of(output) / location;
    if (beside_link != path && real_path(beside_link) == real_path(path)) files.push_back(beside_link);
  }
  if (files.empty()) return files;
  const std::vector<UsedFile> needed = data_of_other_models(output);
  std::erase_if(files, [&](const fs::path& file) {
    return find_name(file, needed) != nullptr || find_file(file, others) != nullptr;
  });
  return files;
}

void refuse_data_file(const fs::path& file) {
  if (!is_taken(file) || data_locations(file)) return;  // a model is no data file
  const std::vector<UsedFile> needed = data_of_other_models(file);
  if (const UsedFile* user = find_name(file, needed)) {
    cannot_write(file, cat("it is ", user->role, "; choose another name"));
  }
}

}  // namespace opweave::impl
