// Finds the first module or value whose result is not the expected one.
#pragma once

#include "exporter/verify/data_sets.hpp"
#include "exporter/verify/session.hpp"

namespace opweave::impl {

class Layers {
 public:
  /// Runs a second model, which has these names as further outputs. Throws ExportError or Decline.
  using Run = std::function<Session::Results(const std::vector<std::string>& names)>;

  Layers(const Subject& subject, Report& report);

  [[nodiscard]] std::vector<std::string> names() const;
  /// Adds a comparison for each inner value of the data, up to the first that differs. Throws ExportError.
  std::optional<Problem> first_divergence(const DataSet& data, const Run& run);

 private:
  /// A module or a value, and the node after which it is complete.
  struct Layer {
    std::size_t position;
    const SourceNode* node;
  };

  void add(const Block& block, std::size_t& position);
  std::vector<std::string> names_in(const DataSet& data);
  void warn(const std::string& message);

  const Subject& subject_;
  Report& report_;
  std::map<std::string, Layer> layers_;
};

}  // namespace opweave::impl
