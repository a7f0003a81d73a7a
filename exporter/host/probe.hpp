// Whether a profile leaves an operator any rule. What a rule emits is known only once it runs, so this makes up calls.
#pragma once

#include "exporter/host/state.hpp"
#include "ir/legality/deferral.hpp"

namespace opweave::impl {

class ProfileProbe {
 public:
  explicit ProfileProbe(const ExporterState& exporter);

  /// Why each rule fails, if some made-up call converts without the profile and none with it. Otherwise empty.
  [[nodiscard]] std::vector<Attempt> denials_of(const Record& record) const;

 private:
  const ExporterState& exporter_;
  Deferral deferral_;
  /// Both are null if there is nothing to find out.
  std::unique_ptr<Target> with_profile_;
  std::unique_ptr<Target> without_profile_;
};

}  // namespace opweave::impl
