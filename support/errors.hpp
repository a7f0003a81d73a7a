// The three ways in which work stops inside the core. None leaves it.
#pragma once

#include <opweave/report.hpp>
#include <stdexcept>
#include <string>

namespace opweave::impl {

/// Ends the export, and becomes one problem in its report.
class ExportError : public std::runtime_error {
 public:
  ExportError(Diagnostic id, const std::string& message) : std::runtime_error(message), id_(id) {}
  [[nodiscard]] Diagnostic id() const { return id_; }

 private:
  Diagnostic id_;
};

/// This way of lowering does not work here; another may.
class Decline : public std::runtime_error {
 public:
  Decline(Loss why, const std::string& message) : std::runtime_error(message), why_(why) {}
  explicit Decline(const std::string& message) : Decline(Loss::declined, message) {}
  [[nodiscard]] Loss why() const { return why_; }

 private:
  Loss why_;
};

/// The running callback broke the contract: an invalid node, a bad handle. Whoever ran it names the plugin.
class PluginError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace opweave::impl
