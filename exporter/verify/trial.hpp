// One set of inputs, run with the runtime's optimizer off and on, and held against what is expected.
#pragma once

#include <deque>

#include "exporter/verify/dimensions.hpp"
#include "exporter/verify/reference.hpp"
#include "exporter/verify/session.hpp"

namespace opweave::impl {

struct Trial {
  enum class Result : std::uint8_t {
    passed,
    outside_condition,  ///< the model's own check stopped the run
    did_not_run,
    differs,
  };

  Result result = Result::passed;
  /// Whether only the default session went wrong.
  bool only_optimized = false;
  /// What went wrong, and in which session.
  std::string message;
  /// One for each output, without the data's label, if the model ran.
  std::vector<Comparison> comparisons;
};

class Trials {
 public:
  Trials(const Subject& subject, const Dimensions& dimensions, Reference& reference, const Entry& verifier,
         const std::filesystem::path& model);

  /// Throws ExportError.
  Trial run(const DataSet& data);

 private:
  Trial run_in(const Session& session, const DataSet& data);
  [[nodiscard]] Outputs outputs_of(const Session& session, const Arrays& inputs) const;
  /// None if there is no way to tell. Round 0 is the undisturbed one.
  std::optional<Outputs> disturbed_outputs(const Session& session, const Arrays& inputs, const Outputs& computed,
                                           int round);

  const Subject& subject_;
  const Dimensions& dimensions_;
  Reference& reference_;
  const Entry& verifier_;
  std::deque<Session> sessions_;
};

}  // namespace opweave::impl
