#include "exporter/config/options.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <cmath>
#include <map>

#include "exporter/config/shapes.hpp"
#include "support/numbers.hpp"
#include "support/output_axis.hpp"
#include "support/text.hpp"

namespace opweave::impl {
namespace {

namespace fs = std::filesystem;
using Texts = std::vector<std::string>;

std::string lower_case(std::string_view text) {
  std::string out(trim(text));
  for (char& letter : out) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return out;
}

std::string normal_key(std::string_view key) {
  std::string out = lower_case(key);
  std::ranges::replace(out, '-', '_');
  return out;
}

const std::string& filled(const Setting& setting) {
  if (trim(setting.value).empty()) throw ConfigError("the value is empty");
  return setting.value;
}

// How each type of field is set. Of several values for a single one, the last counts.

void assign(bool& field, const Settings& settings) {
  const std::string word = lower_case(settings.items.back().value);
  field = word == "true" || word == "yes" || word == "on" || word == "1";
  if (!field && word != "false" && word != "no" && word != "off" && word != "0") {
    throw ConfigError(cat("'", settings.items.back().value, "' is neither true nor false"));
  }
}

void assign(std::string& field, const Settings& settings) { field = filled(settings.items.back()); }
void assign(fs::path& field, const Settings& settings) { field = settings.folder / filled(settings.items.back()); }

/// Names hold no commas, so one value may list several.
void assign(Texts& field, const Settings& settings) {
  field.clear();
  for (const Setting& setting : settings.items) {
    if (split(filled(setting), ", \t").empty()) throw ConfigError(cat("'", setting.value, "' names nothing"));
    for (const std::string_view name : split(setting.value, ",")) {
      if (!trim(name).empty()) field.emplace_back(trim(name));
    }
  }
}

void assign(std::vector<fs::path>& field, const Settings& settings) {
  field.clear();
  for (const Setting& setting : settings.items) field.push_back(settings.folder / filled(setting));
}

void assign(std::map<std::string, std::string>& field, const Settings& settings) {
  for (const Setting& setting : settings.items) field[setting.name] = setting.value;
}

void assign_opset(Config& config, const Settings& settings) {
  const std::string word = lower_case(settings.items.back().value);
  config.lowest_opset = word == "lowest";
  config.opset.reset();
  if (config.lowest_opset) return;
  config.opset = parsed_number<int>(word);
  if (!config.opset) {
    throw ConfigError(cat("'", settings.items.back().value, "' is neither an opset's number nor 'lowest'"));
  }
}

void assign_profile(Config& config, const Settings& settings) {
  assign(config.profile, settings);
  const fs::path path(config.profile);
  if (path.has_parent_path() || path.extension() == ".yaml" || path.extension() == ".yml") {
    config.profile = (settings.folder / path).string();
  }
}

/// A denial may hold commas of its own, as in "Resize mode=cubic,linear".
void assign_deny(Config& config, const Settings& settings) {
  config.deny.clear();
  for (const Setting& setting : settings.items) config.deny.push_back(filled(setting));
}

/// The folders that are set later are searched earlier, so the flags' come before the file's.
void assign_plugin_dirs(Config& config, const Settings& settings) {
  std::vector<fs::path> folders;
  assign(folders, settings);
  config.plugin_dirs.insert(config.plugin_dirs.begin(), folders.begin(), folders.end());
}

void assign_shapes(Config& config, const Settings& settings) {
  for (const Setting& setting : settings.items) config.shapes[setting.name] = parse_sizes(setting.value, setting.name);
}

/// A source that is no file has a word and a colon in front.
void assign_weights(Config& config, const Settings& settings) {
  assign(config.weights, settings);
  const std::size_t word = config.weights.find_first_not_of("abcdefghijklmnopqrstuvwxyz");
  if (word == std::string::npos || config.weights[word] != ':')
    config.weights = (settings.folder / config.weights).string();
}

void assign_data_suffix(Config& config, const Settings& settings) {
  assign(config.external_data_suffix, settings);
  if (config.external_data_suffix != ".data" && config.external_data_suffix != "_data")
    throw ConfigError(cat("'", config.external_data_suffix, "' is neither .data nor _data"));
}

void assign_quantize(Config& config, const Settings& settings) {
  const Texts modes{"int4", "int8", "dynamic-int8", "static-int8"};
  config.quantize = lower_case(settings.items.back().value);
  std::ranges::replace(config.quantize, '_', '-');
  if (std::ranges::count(modes, config.quantize) == 0)
    throw ConfigError(cat("'", settings.items.back().value, "' is none of the modes ", join(modes, ", ")));
}

void assign_axes(Config& config, const Settings& settings) {
  for (const Setting& setting : settings.items) {
    if (!output_axis(setting.name)) throw ConfigError(cat("'", setting.name, "' is not of the form OUTPUT:AXIS"));
    config.rename_axes[setting.name] = filled(setting);
  }
}

void assign_functions(Config& config, const Settings& settings) {
  for (const Setting& setting : settings.items) {
    const std::size_t colons = setting.value.find("::");
    if (colons == 0 || colons == std::string::npos || setting.value.ends_with(':') ||
        setting.value.starts_with("ai.onnx")) {
      throw ConfigError(cat("'", setting.value, "' is not of the form DOMAIN::NAME, with a domain of your own"));
    }
    config.functions[setting.name] = setting.value;
  }
}

/// Ours ("f32") or PyTorch's ("torch.float32", "float").
DType parse_dtype(std::string_view text) {
  constexpr auto pytorch_names = std::to_array<std::pair<std::string_view, DType>>(
      {{"float32", f32}, {"float", f32},     {"float64", f64}, {"double", f64},    {"float16", f16},
       {"half", f16},    {"bfloat16", bf16}, {"int64", i64},   {"long", i64},      {"int32", i32},
       {"int", i32},     {"int16", i16},     {"short", i16},   {"int8", i8},       {"uint8", u8},
       {"uint16", u16},  {"uint32", u32},    {"uint64", u64},  {"complex64", c64}, {"complex128", c128}});
  std::string name = lower_case(text);
  if (name.starts_with("torch.")) name.erase(0, name.find('.') + 1);
  if (const std::optional<DType> dtype = dtype_named(name)) return *dtype;
  for (const auto& [spelling, dtype] : pytorch_names) {
    if (spelling == name) return dtype;
  }
  throw ConfigError(cat("'", text, "' is no dtype: give one such as f32, f16, i64 or bool"));
}

void assign_dtypes(Config& config, const Settings& settings) {
  for (const Setting& setting : settings.items) config.dtypes[setting.name] = name_of(parse_dtype(setting.value));
}

void assign_reports(Config& config, const Settings& settings) {
  assign(config.reports, settings);
  for (const fs::path& report : config.reports) {
    report_format(report);
    for (const std::string_view ending : {".html,", ".sarif,", ".json,"}) {
      if (report.string().find(ending) != std::string::npos) throw ConfigError("give each report on its own");
    }
  }
}

/// Takes a number from 0 to `largest`.
double parse_number(const Settings& settings, double largest, std::string_view expected) {
  const std::string_view text = trim(settings.items.back().value);
  const double number = parsed_number<double>(text).value_or(NAN);
  if (!std::isfinite(number) || number < 0 || number > largest) {
    throw ConfigError(cat("'", text, "' is not ", expected));
  }
  return number;
}

template <auto member>
void tolerance(Config& config, const Settings& settings) {
  config.*member = parse_number(settings, HUGE_VAL, "a tolerance: give a number that is 0 or more, such as 0.001");
}

void assign_cosine(Config& config, const Settings& settings) {
  config.verify_cosine = parse_number(settings, 1, "a cosine similarity: give a number from 0 to 1, such as 0.999");
}

template <auto member>
void field(Config& config, const Settings& settings) {
  assign(config.*member, settings);
}

using enum ValueKind;

constexpr auto table = std::to_array<OptionEntry>({
    {{"output", "--output", "FILE", "The ONNX file to write (default: the model's name with .onnx)"},
     single,
     field<&Config::output>},
    {{"opset", "--opset", "N|lowest", "The opset (default 18), or the lowest at which the model converts"},
     single,
     assign_opset},
    {{"profile", "--profile", "NAME|FILE", "What the target accepts (default onnxruntime)"}, single, assign_profile},
    {{"deny", "--deny", "OP", "An ONNX operator that the model may not hold"}, list, assign_deny},
    {{"packs", "--pack", "NAME", "A domain pack to switch on; the last one named wins"}, list, field<&Config::packs>},
    {{"pack_options", "--pack-option", "PACK.NAME=VALUE", "An option of a pack"}, texts, field<&Config::pack_options>},
    {{"plugin_dirs", "--plugin-dir", "DIR", "A folder to search for plugins first"}, list, assign_plugin_dirs},
    {{"disable", "--disable", "PACK|OP|PACK/OP", "A pack or rules to switch off"}, list, field<&Config::disable>},
    {{"rules", "", "", "Rules that need no compiler"}, yaml, field<&Config::rules>},
    {{"program", "--program", "NAME", "Which program of a package that holds several"},
     single,
     field<&Config::program>},
    {{"weights", "--weights", "FILE", "A safetensors file with the weights that the program does not hold"},
     single,
     assign_weights},
    {{"trust_remote_code", "--trust-remote-code", "", "Read the file even if that runs code which it holds"},
     single,
     field<&Config::trust_remote_code>},
    {{"shapes", "--shape", "INPUT=SIZES", "An input's sizes, as in x=batch,3,224,224: a number fixes, a word names"},
     lists,
     assign_shapes},
    {{"dtypes", "--dtype", "INPUT=DTYPE", "An input's dtype, as in x=f32, if the program does not record it"},
     names,
     assign_dtypes},
    {{"runtime_checks", "--runtime-checks", "",
      "Make a run fail on inputs that the model is not valid for (default; --runtime-checks=false omits the checks)"},
     single,
     field<&Config::runtime_checks>},
    {{"rename_inputs", "--rename-input", "OLD=NEW", "A new name for an input, by name or position"},
     names,
     field<&Config::rename_inputs>},
    {{"rename_outputs", "--rename-output", "OLD=NEW", "A new name for an output, by name or position"},
     names,
     field<&Config::rename_outputs>},
    {{"rename_axes", "--rename-axis", "OUTPUT:AXIS=NAME", "A name for a dimension of an output"}, names, assign_axes},
    {{"state_outputs", "--state-outputs", "",
      "Return what the program writes to buffers and inputs (default; --state-outputs=false drops it)"},
     single,
     field<&Config::state_outputs>},
    {{"initializers_as_inputs", "--initializers-as-inputs", "", "Make the weights inputs, which a run may replace"},
     single,
     field<&Config::initializers_as_inputs>},
    {{"export_params", "--export-params", "",
      "Write the weights (default; with --export-params=false they are inputs that each run must give)"},
     single,
     field<&Config::export_params>},
    {{"optimize", "--optimize", "", "Fold constants and fuse nodes (default; --optimize=false does not)"},
     single,
     field<&Config::optimize>},
    {{"functions", "--function", "MODULE=DOMAIN::NAME", "A module whose nodes become an ONNX function"},
     names,
     assign_functions},
    {{"cut", "--cut", "NAME", "A module or value at which the model ends"}, list, field<&Config::cut>},
    {{"expose", "--expose", "NAME", "A module or value that becomes a further output"}, list, field<&Config::expose>},
    {{"float16", "--float16", "", "Store and compute float32 as float16"}, single, field<&Config::float16>},
    {{"keep_float32", "--keep-float32", "NAME", "An ONNX operator or module that --float16 leaves alone"},
     list,
     field<&Config::keep_float32>},
    {{"quantize", "--quantize", "MODE", "Quantize the model: int4, int8, dynamic-int8 or static-int8"},
     single,
     assign_quantize},
    {{"calibration", "--calibration", "DATA",
      "Real inputs (an .npz file, or a folder of them) for static-int8, and for measuring the loss of any mode"},
     single,
     field<&Config::calibration>},
    {{"int32", "--int32", "", "Take and give int32 where the program has int64"}, single, field<&Config::int32>},
    {{"metadata", "--metadata", "KEY=VALUE", "An entry for the model's metadata"}, texts, field<&Config::metadata>},
    {{"source_lines", "--source-lines", "", "Write each node's Python file and line into the model"},
     single,
     field<&Config::source_lines>},
    {{"external_data", "--external-data", "", "Put the weights in a second file, as happens anyway past 2 GiB"},
     single,
     field<&Config::external_data>},
    {{"external_data_suffix", "--external-data-suffix", "TEXT",
      "What that file's name ends in: .data (default) or _data"},
     single,
     assign_data_suffix},
    {{"reports", "--report", "FILE", "A .sarif or .html report to write, also on failure"}, list, assign_reports},
    {{"detailed_report", "--detailed-report", "", "Record in the report how each node was lowered"},
     single,
     field<&Config::detailed_report>},
    {{"report_paths", "--report-paths", "", "Write absolute paths into the reports"},
     single,
     field<&Config::report_paths>},
    {{"print_after", "--print-after", "PASS", "Print the graph after this pass, after `read`, or after `all`"},
     list,
     field<&Config::print_after>},
    {{"verify", "--verify", "",
      "Run the result in onnxruntime at several sizes, and compare with PyTorch if it is at hand"},
     single,
     field<&Config::verify>},
    {{"verify_data", "--verify-data", "FILE.npz", "Run it on these inputs, and compare with these outputs"},
     single,
     field<&Config::verify_data>},
    {{"verify_libraries", "--verify-library", "FILE",
      "A library with the kernels of a vendor's operators, for onnxruntime"},
     list,
     field<&Config::verify_libraries>},
    {{"verify_rtol", "--verify-rtol", "X", "The relative tolerance of verification (default: by dtype)"},
     single,
     tolerance<&Config::verify_rtol>},
    {{"verify_atol", "--verify-atol", "X", "The absolute tolerance of verification (default: by dtype and values)"},
     single,
     tolerance<&Config::verify_atol>},
    {{"verify_cosine", "--verify-cosine", "X", "Compare floats by their cosine similarity, which must be at least X"},
     single,
     assign_cosine},
    {{"keep_failed", "--keep-failed", "", "Keep a model that fails verification, as NAME.failed.onnx"},
     single,
     field<&Config::keep_failed>},
});

}  // namespace

std::span<const OptionEntry> option_table() { return table; }

const OptionEntry& option_named(std::string_view key) {
  const std::string wanted = normal_key(key);
  Texts keys;
  for (const OptionEntry& entry : table) {
    if (entry.option.key == wanted || normal_key(entry.option.flag) == "__" + wanted) return entry;
    keys.emplace_back(entry.option.key);
  }
  throw ConfigError(cat("unknown key '", key, "'", suggestion(wanted.substr(0, wanted.find("_version")), keys)));
}

std::vector<Setting> parse_pairs(std::string_view text, const OptionEntry& entry) {
  std::vector<Setting> pairs;
  for (std::string_view rest = text; pairs.empty() || !trim(rest).empty();) {
    const std::size_t equals = rest.find('=');
    const std::string_view name = trim(rest.substr(0, equals));
    if (equals == std::string_view::npos || name.empty()) {
      throw ConfigError(cat("'", text, "' is not of the form ", entry.option.value));
    }
    rest.remove_prefix(equals + 1);
    if (entry.kind == ValueKind::texts) return {{std::string(name), std::string(rest)}};
    // A name ends at the next comma, and a list at the last one before the next pair.
    const std::size_t next = entry.kind == ValueKind::names ? rest.find(',') : rest.find('=');
    const std::size_t end = next == std::string_view::npos ? next : rest.rfind(',', next);
    pairs.push_back({std::string(name), std::string(trim(rest.substr(0, end)))});
    rest.remove_prefix(end == std::string_view::npos ? rest.size() : end + 1);
  }
  return pairs;
}

void apply(Config& config, const OptionEntry& entry, const Settings& settings) {
  std::map<std::string_view, std::string_view> given;
  for (const auto& [name, value] : settings.items) {
    if ((name + value).find('\0') != std::string::npos) throw ConfigError("the value holds a zero byte");
    if (!is_mapping(entry.kind)) continue;
    if (name.empty()) throw ConfigError("a name is empty");
    if (given.try_emplace(name, value).first->second != value) throw ConfigError(cat("'", name, "' is given twice"));
  }
  entry.assign(config, settings);
}

ReportFormat report_format(const fs::path& file) {
  const std::string name = lower_case(file.filename().string());
  if (name.ends_with(".html") || name.ends_with(".htm")) return ReportFormat::html;
  if (name.ends_with(".sarif") || name.ends_with(".json")) return ReportFormat::sarif;
  throw ConfigError(cat("'", file.string(), "' should end in .sarif or .html, which tells the report's format"));
}

void set_option(Config& config, std::string_view key, const std::vector<std::string>& values) {
  const OptionEntry& entry = option_named(key);
  if (values.empty()) return;
  try {
    Settings settings;
    for (const std::string& value : values) {
      if (is_mapping(entry.kind)) {
        std::ranges::move(parse_pairs(value, entry), std::back_inserter(settings.items));
      } else {
        settings.items.push_back({"", value});
      }
    }
    apply(config, entry, settings);
  } catch (const ConfigError& error) {
    throw ConfigError(cat(entry.option.flag.empty() ? key : entry.option.flag, ": ", error.what()));
  }
}

}  // namespace opweave::impl
