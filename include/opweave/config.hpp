// The options of an export. Each field is a key of the YAML config and, but for `rules`, a flag of the command line.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace opweave {

/// A mistake in a config file or in an option's value.
class ConfigError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// One option, for front ends that offer them all.
struct Option {
  std::string_view key;
  std::string_view flag;   ///< empty if only a file can set it
  std::string_view value;  ///< what the flag takes, such as "DIR"; empty for a switch
  std::string_view help;
};

struct Config {
  /// With none: 18, or the nearest opset that the profile allows.
  std::optional<int> opset;
  /// Takes the lowest opset at which the model converts instead.
  bool lowest_opset = false;

  /// Domain packs to switch on. The last one named wins.
  std::vector<std::string> packs;
  std::vector<std::filesystem::path> plugin_dirs;
  /// What to switch off: a pack ("torchvision"), an operator's rules ("aten::gelu") or one pack's
  /// ("opset9/aten::gelu").
  std::vector<std::string> disable;
  /// Rules that need no compiler, as the YAML list that a config file has under this key.
  std::string rules;

  /// A profile's name or path.
  std::string profile = "onnxruntime";
  /// ONNX operators that the model may not hold.
  std::vector<std::string> deny;

  /// Which program of a package that holds several.
  std::string program;
  /// By an input's name or position. A number fixes a size, and a word names a dynamic one.
  std::map<std::string, std::vector<std::string>> shapes;
  /// By an input's name or position, for programs that do not record them.
  std::map<std::string, std::string> dtypes;
  /// New names, by the old name or the position.
  std::map<std::string, std::string> rename_inputs;
  std::map<std::string, std::string> rename_outputs;
  /// Modules or values that become the outputs; what follows them is dropped before lowering.
  std::vector<std::string> cut;
  /// Modules or values that become further outputs.
  std::vector<std::string> expose;
  /// Stores and computes float32 as float16, except in the ONNX operators and modules of `keep_float32`.
  bool float16 = false;
  std::vector<std::string> keep_float32;
  /// Takes and gives int32 where the program has int64.
  bool int32 = false;
  std::map<std::string, std::string> metadata;
  /// Writes each node's Python file and line into the model, with the author's paths.
  bool source_lines = false;
  /// Puts the weights in a second file, as happens anyway past 2 GiB.
  bool external_data = false;

  /// SARIF and HTML files to write, told apart by their extension.
  std::vector<std::filesystem::path> reports;
  /// Records how each node was lowered.
  bool detailed_report = false;
  /// Runs the result on the program's example inputs.
  bool verify = false;
  /// Runs it on the inputs in this .npz file, and compares with the outputs there.
  std::filesystem::path verify_data;
  /// Where the command line writes the model. An Exporter is told with each run.
  std::filesystem::path output;

  /// Makes a run fail where the graph depends on a condition, such as a branch on a size, that the inputs break.
  bool runtime_checks = true;
  /// Reads a file even if that runs code which the file holds.
  bool trust_remote_code = false;
  /// Writes absolute paths into the reports.
  bool report_paths = false;
  /// The relative and absolute tolerances of verification. With none, they follow the dtype and the values.
  std::optional<double> verify_rtol;
  std::optional<double> verify_atol;
  /// Verification compares floats by their cosine similarity, which must be at least this.
  std::optional<double> verify_cosine;
  /// Keeps a model that fails verification, under another name than the output's.
  bool keep_failed = false;
  /// Libraries with the kernels of a vendor's operators, for the runtime that verifies.
  std::vector<std::filesystem::path> verify_libraries;
  /// The options of packs, each as "PACK.NAME".
  std::map<std::string, std::string> pack_options;
  /// Where the weights come from that the program does not hold itself.
  std::string weights;
  /// Lists the weights among the model's inputs too, so that a run may replace them.
  bool initializers_as_inputs = false;
  /// If it is false, the weights are only inputs, and the model does not hold them.
  bool export_params = true;
  /// If it is false, what the program writes to its buffers and inputs gives no further inputs and outputs.
  bool state_outputs = true;
  /// If it is false, the passes that fold constants and fuse nodes do not run.
  bool optimize = true;
  /// Names for dimensions of the outputs, by "OUTPUT:AXIS".
  std::map<std::string, std::string> rename_axes;
  /// The ONNX function, as "DOMAIN::NAME", that holds each module's nodes, by the module's path. "." is the model.
  std::map<std::string, std::string> functions;
  /// What follows the model's name in that of its data file.
  std::string external_data_suffix = ".data";
  /// The passes after which to print the graph, or "all".
  std::vector<std::string> print_after;
  /// How to quantize: "int4", "int8", "dynamic-int8" or "static-int8". It switches the pack `quantize` on.
  std::string quantize;
  /// Real inputs, as an .npz file or a folder of them, on which quantization finds its ranges and measures its loss.
  std::filesystem::path calibration;

  /// The file that these options were loaded from, if any. It is no key. No output may replace it.
  std::filesystem::path file;

  /// Reads a YAML file, in which paths are relative to the file. Throws ConfigError.
  inline static Config load(const std::filesystem::path& file);
  inline static std::vector<Option> options();
  /// Sets an option as its flag would, given once for each of `values`. Throws ConfigError.
  inline void set(std::string_view key, const std::vector<std::string>& values);
};

}  // namespace opweave

#include <opweave/detail/config_calls.hpp>  // IWYU pragma: keep
