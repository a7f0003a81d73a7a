// A model's inputs and outputs, as the host API shows them.
#pragma once

#include <opweave/report.hpp>

#include "ir/onnx/graph.hpp"

namespace opweave::impl {

inline Port port_of(std::string name, const Type& type) {
  Port port{std::move(name), (type.sequence ? "sequence of " : "") + std::string(name_of(type.dtype)), {}};
  for (const Sym dim : type.dims.value_or(Dims{})) port.shape.push_back(dim.text());
  return port;
}

inline std::vector<Port> input_ports(const Model& model) {
  std::vector<Port> ports;
  for (const Value* input : model.main().inputs) ports.push_back(port_of(input->name, input->type));
  return ports;
}

inline std::vector<Port> output_ports(const Model& model) {
  std::vector<Port> ports;
  ports.reserve(model.output_names.size());
  for (std::size_t i = 0; i < model.output_names.size(); ++i) {
    ports.push_back(port_of(model.output_names[i], model.main().outputs[i]->type));
  }
  for (const auto& [place, name] : model.output_axis_names) ports[place.first].shape[place.second] = name;
  return ports;
}

}  // namespace opweave::impl
