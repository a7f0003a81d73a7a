// opweave pretrained. Capturing needs PyTorch, so this only reads the options, and the Python package does the rest.
#include <algorithm>
#include <array>
#include <boost/dll/runtime_symbol_info.hpp>
#include <cstdlib>
#include <fstream>
#include <system_error>

#include "command.hpp"
#include "support/json.hpp"
#include "support/os/process.hpp"
#include "support/text.hpp"

namespace opweave::cli {
namespace {

using impl::cat;
using impl::Json;

template <class T>
Json json_of_field(const T& field) {
  if constexpr (requires { field.has_value(); }) {
    return field ? Json(*field) : Json();
  } else {
    return field;
  }
}

Json fields_of(Config config) {
  Json fields = Json::object();
  detail::each_field(config, [&](const char* key, const auto& field) { fields[key] = json_of_field(field); });
  return fields;
}

/// The keys of a config file that would give `config`.
Json options_of(const Config& config) {
  Json options = fields_of(config);
  const Json defaults = fields_of({});
  for (const auto& [key, value] : defaults.items()) {
    if (options[key] == value) options.erase(key);
  }
  if (options.erase("lowest_opset") > 0) options["opset"] = "lowest";
  options.erase("file");
  return options;
}

Status run_pretrained(const Invocation& invocation) {
  const Config& config = invocation.config;
  if (config.output.empty()) throw ConfigError("name the folder to write with -o");
  if (const std::string layout = invocation.value("layout");
      !layout.empty() && layout != "optimum" && layout != "transformers.js" && layout != "genai") {
    throw ConfigError(cat("there is no layout '", layout, "' among optimum, transformers.js, genai"));
  }
  if (const Status status = conclude(invocation, Exporter(Catalog::discover(config), config).problems());
      status != done)
    return status;
  Json request{{"options", options_of(config)}};
  for (const char* key : {"source", "task", "layout", "revision", "json", "quiet"})
    request[key] = invocation.value(key);
  // NOLINTNEXTLINE(concurrency-mt-unsafe): there is one thread
  if (const char* file = std::getenv("OPWEAVE_REQUEST_FILE")) {  // the Python package has started this process
    if (std::ofstream(file) << impl::json_text(request) << std::flush) return done;
    throw std::system_error(errno, std::generic_category(), cat("cannot write ", file));
  }
  // Without PYTHONSAFEPATH, Python would look for the package in the current folder first.
  const int error =
      impl::replace_process({"python3", "-m", "opweave._pretrained", impl::json_text(request)},
                            {{"OPWEAVE", boost::dll::program_location().string()}, {"PYTHONSAFEPATH", "1"}});
  throw std::system_error(error, std::generic_category(),
                          "`opweave pretrained` needs python3, with the packages opweave, torch and transformers");
}

/// A checkpoint is its own program, weights and dtypes, and `output` has a flag of its own here.
std::vector<std::string> checkpoint_options() {
  constexpr std::array<std::string_view, 4> left_out{"output", "program", "weights", "dtypes"};
  std::vector<std::string> keys;
  for (const Option& option : Config::options()) {
    if (std::ranges::count(left_out, option.key) == 0) keys.emplace_back(option.key);
  }
  return keys;
}

}  // namespace

Command pretrained_command() {
  return {{"pretrained",
           "Convert a Hugging Face checkpoint to a folder that ONNX clients load; -o names that folder",
           {{"source", "SOURCE", "", "A checkpoint's folder, or its name on the hub"},
            {"output", "-o,--output", "DIR", "The folder to write"},
            {"task", "--task", "TASK", "Such as text-generation (default: from the config)"},
            {"layout", "--layout", "LAYOUT", "The client to write for: optimum (default), transformers.js or genai"},
            {"revision", "--revision", "NAME", "A branch, tag or commit on the hub"}}},
          checkpoint_options(),
          run_pretrained};
}

}  // namespace opweave::cli
