// opweave new-pack
#include <algorithm>
#include <array>
#include <boost/algorithm/string/replace.hpp>
#include <fstream>
#include <system_error>

#include "command.hpp"
#include "support/text.hpp"

namespace opweave::cli {
namespace {

namespace fs = std::filesystem;
using impl::cat;

struct TemplateFile {
  std::string_view path;
  std::string_view text;
};

/// From the folder pack_template/, where NAME in a path and <name> in a text stand for the pack's name.
constexpr std::array template_files{
#include "pack_template.inc"
};

Status run_new_pack(const Invocation& invocation) {
  const std::string name = invocation.value("name");
  // It becomes part of a file's name, of a Python package's and of an ONNX domain.
  const auto is_allowed = [](char letter) {
    return (letter >= 'a' && letter <= 'z') || (letter >= '0' && letter <= '9') || letter == '_';
  };
  if (name.empty() || name.front() < 'a' || name.back() == '_' || !std::ranges::all_of(name, is_allowed))
    throw ConfigError(
        cat("'", name, "' cannot name a pack: start with a letter, and use only a-z, 0-9 and _, as in acme"));
  for (const PackInfo& pack : Exporter(Catalog::discover(), {}).packs()) {
    if (pack.built_in && pack.name == name)
      throw ConfigError(cat("'", name, "' is the name of a built-in pack; choose another"));
  }
  const fs::path folder = invocation.arguments.values.contains("folder") ? invocation.value("folder") : name;
  if (fs::exists(folder) && (!fs::is_directory(folder) || !fs::is_empty(folder)))
    throw ConfigError(cat(folder.string(), " exists already; name a new or empty folder with -o"));

  for (const TemplateFile& file : template_files) {
    const fs::path path = folder / boost::replace_all_copy(std::string(file.path), "NAME", name);
    fs::create_directories(path.parent_path());
    std::ofstream out(path);
    out << boost::replace_all_copy(std::string(file.text), "<name>", name) << std::flush;
    if (!out) throw std::system_error(errno, std::generic_category(), cat("cannot write ", path.string()));
  }
  invocation.console.info(cat("wrote ", folder.string(), "; its README.md says how to build and test it"));
  return done;
}

}  // namespace

Command new_pack_command() {
  return {{"new-pack",
           "Write a project for a pack, with a profile, a test and what makes its wheel",
           {{"name", "NAME", "", "The pack's name, such as acme"},
            {"folder", "-o,--output", "DIR", "The folder to write (default: NAME)"}}},
          std::vector<std::string>(),
          run_new_pack};
}

}  // namespace opweave::cli
