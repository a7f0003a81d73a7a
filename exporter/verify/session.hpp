// A model in a runtime, through a verifier plugin.
#pragma once

#include <filesystem>

#include "core/plugins/plugin.hpp"
#include "exporter/verify/npz.hpp"
#include "exporter/verify/subject.hpp"

namespace opweave::impl {

/// Loads the model with its first run, and keeps it for the others.
class Session {
 public:
  /// By name, each output's one tensor or those of its sequence.
  using Results = std::map<std::string, Tensors>;

  /// `verifier` is an OPW_ENTRY_VERIFIER. `optimized` asks for the runtime's default session.
  Session(const Entry& verifier, const Config& config, std::filesystem::path model, bool optimized)
      : verifier_(verifier), config_(config), model_(std::move(model)), optimized_(optimized) {}
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session();

  /// Whether the verifier has sessions. One without loads the model for each run, in the one way that it knows.
  static bool is_offered_by(const Entry& verifier) { return verifier.since >= 2; }

  /// Throws Decline if the model does not load or run, and ExportError if the verifier is faulty.
  [[nodiscard]] Results run(const Arrays& inputs) const;

 private:
  [[nodiscard]] Datum call(const Program& scratch, const Datum& feeds) const;

  const Entry& verifier_;
  const Config& config_;
  std::filesystem::path model_;
  bool optimized_;
};

}  // namespace opweave::impl
