// One function for each parser. libFuzzer drives them, and the unit tests replay the inputs in found/.
#pragma once

#include <algorithm>
#include <map>

#include "exporter/read/read.hpp"
#include "exporter/verify/npz.hpp"
#include "plugins/readers/safetensors/header.hpp"
#include "support/errors.hpp"
#include "support/text.hpp"

namespace opweave::impl::fuzz {

using Members = std::map<std::string, std::string>;

inline std::string little_endian(std::uint64_t value, int width) {
  std::string bytes;
  for (int i = 0; i < width; ++i, value >>= 8U) bytes += static_cast<char>(value);
  return bytes;
}

/// With no checksums, which the fuzzer could not guess.
inline std::string zip(const Members& members) {
  const auto zeros = [](int count) { return little_endian(0, count); };
  std::string file;
  std::string directory;
  for (const auto& [name, content] : members) {
    const std::string size = little_endian(content.size(), 4);
    const std::string fields = cat(zeros(14), size, size, little_endian(name.size(), 2), zeros(2));
    directory += cat("PK\1\2", zeros(2), fields, zeros(10), little_endian(file.size(), 4), name);
    file += cat("PK\3\4", fields, name, content);
  }
  const std::string count = little_endian(members.size(), 2);
  return cat(file, directory, "PK\5\6", zeros(4), count, count, little_endian(directory.size(), 4),
             little_endian(file.size(), 4), zeros(2));
}

/// Gives back its weight "linear.weight" and its input, whose one size is the JSON `size`.
inline std::string tiny_program(std::string_view size) {
  const std::string_view values = R"([{"as_tensor":{"name":"w"}},{"as_tensor":{"name":"x"}}])";
  return cat(R"({"schema_version":{"major":8},"range_constraints":{"s0":{"min_val":2,"max_val":99}},)",
             R"("graph_module":{"graph":{"nodes":[],"inputs":)", values, R"(,"outputs":)", values,
             R"(,"tensor_values":{"x":{"dtype":7,"layout":7,"storage_offset":{"as_int":0},"strides":[],"sizes":[)",
             size,
             R"(]}}},"signature":{"input_specs":[{"parameter":{"parameter_name":"linear.weight"}},{"user_input":{}}],)",
             R"("output_specs":[{"user_output":{}},{"user_output":{}}]}}})");
}

/// The weights of the sample "cond", as floats in the member "0".
inline std::string weight_table(std::int64_t size) {
  const std::string entry = cat(R"({"path_name":"0","tensor_meta":{"dtype":7,"layout":7,"sizes":[{"as_int":)", size,
                                R"(}],"strides":[{"as_int":1}],"storage_offset":{"as_int":0}}})");
  return cat(R"({"config":{"linear.weight":)", entry, R"(,"linear.bias":)", entry, "}}");
}

inline Members raw_weights() {
  return {{"archive_format", "pt2"},
          {"data/weights/0", std::string(12, 'w')},
          {"data/weights/model_weights_config.json", weight_table(3)}};
}

/// Both ends of it, as a file may describe a huge tensor in a few bytes.
inline void read_some_of(const Tensor& tensor) {
  const std::int64_t count = std::min<std::int64_t>(tensor.numel(), 1000);
  std::vector<std::byte> bytes(static_cast<std::size_t>(count * bytes_of(tensor.dtype())));
  tensor.read(0, count, bytes.data());
  tensor.read(tensor.numel() - count, count, bytes.data());
}

class Targets {
 public:
  explicit Targets(const std::shared_ptr<const Plugin>& pt2) : registry_({pt2}, {}, {}) {}

  /// Whether the parser took the input. Any failure but a clean refusal escapes.
  [[nodiscard]] bool run(std::string_view target, std::string_view input) const {
    try {
      parse(target, input);
      return true;
    } catch (const ExportError& stop) {
      if (stop.id() == Diagnostic::internal_error) throw;
    } catch (const PluginError&) {
      if (target != "schema") throw;
    }
    return false;
  }

 private:
  void parse(std::string_view target, std::string_view input) const {
    if (target == "archive") {
      read(input);
    } else if (target == "graph") {
      read_graph(std::string(input));
    } else if (target == "size") {
      read_graph(tiny_program(cat(R"({"as_expr":{"expr_str":")", input, "\"}}")));
    } else if (target == "pickle") {
      read_pickles(zip({{"data.pkl", std::string(input)}, {"data/0", std::string(64, 'w')}}));
    } else if (target == "schema") {
      parse_schema(input);
    } else if (target == "safetensors") {
      read_safetensors(input);
    } else if (target == "npz") {
      for (const auto& [name, array] : read_npz(std::as_bytes(std::span(input)))) {
        if (array) read_some_of(*array);
      }
    } else {
      throw std::invalid_argument(cat("there is no fuzz target ", target));
    }
  }

  void read(std::string_view file) const {
    const Program program = read_program(registry_, Input::view(std::as_bytes(std::span(file))), {});
    for (const SourceValue& value : program.values) {
      if (value.data) read_some_of(*value.data);
      for (const std::optional<Sym>& size : value.type.shape.value_or(RecordedDims{})) {
        if (size) std::ignore = size->text();
      }
    }
  }

  static void read_safetensors(std::string_view file) {
    const auto fetch = [&](std::uint64_t offset, std::span<std::byte> out) {
      if (offset > file.size() || out.size() > file.size() - offset) throw std::logic_error("it read past the end");
      std::ranges::copy(std::as_bytes(std::span(file)).subspan(offset, out.size()), out.begin());
    };
    try {
      for (const auto& [name, tensor] : safetensors::read_header(fetch, file.size())) {
        std::vector<std::byte> bytes(tensor.length);
        fetch(tensor.offset, bytes);
      }
    } catch (const Failed& failed) {
      throw ExportError(Diagnostic::unreadable_model, failed.reason);
    }
  }

  void read_graph(std::string json) const {
    Members members = raw_weights();
    members["models/model.json"] = std::move(json);
    read(zip(members));
  }

  /// As the example inputs, and then as the weights.
  void read_pickles(const std::string& saved) const {
    Members members = raw_weights();
    members["models/model.json"] = tiny_program(R"({"as_int":3})");
    members["data/sample_inputs/model.pt"] = saved;
    read(zip(members));
    read(
        zip({{"serialized_exported_program.json", members["models/model.json"]}, {"serialized_state_dict.pt", saved}}));
  }

  Registry registry_;
};

}  // namespace opweave::impl::fuzz
