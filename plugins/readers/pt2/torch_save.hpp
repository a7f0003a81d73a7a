// What torch.save writes: a zip archive of one pickle and the storages of its tensors.
#pragma once

#include <span>

#include "pickle.hpp"
#include "plugins/common/zip/zip.hpp"

namespace opweave::pt2 {

using namespace common;

/// A tensor that lies in a member of an archive.
struct SavedTensor {
  const Zip* zip;
  const Member* member;
  WeightLayout layout;
};

using AttributePath = std::span<const std::string_view>;

class TorchSave {
 public:
  explicit TorchSave(Zip zip);

  [[nodiscard]] const Pickled& root() const { return pickle_.root(); }
  /// Fails, with a reason that begins with `what`, unless `object` is a plain tensor with data.
  /// With `any_class`, a subclass that holds its own data counts too.
  [[nodiscard]] SavedTensor tensor(const Pickled& object, const std::string& what, bool any_class = false) const;
  /// What a tensor subclass that wraps others holds under a series of attributes. With none, `object` itself.
  [[nodiscard]] SavedTensor inner_tensor(const Pickled& object, AttributePath attributes,
                                         const std::string& what) const;

 private:
  Zip zip_;
  Pickle pickle_;
};

/// Fails if the archive's numbers are big-endian.
void check_byte_order(const Zip& zip);

/// The tensor was a meta or a fake one.
struct WithoutData : Failed {};

// Refusals that pickled and raw weights share.
[[noreturn]] void refuse_without_data(const std::string& what);
[[noreturn]] void refuse_subclass(const std::string& what);
[[noreturn]] void refuse_sparse(const std::string& what);
[[noreturn]] void refuse_missing(const std::string& what);

}  // namespace opweave::pt2
