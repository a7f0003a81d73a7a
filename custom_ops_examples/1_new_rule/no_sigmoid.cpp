// Removes a built-in rule, so that a model which needs it is refused with this reason.
#include <opweave/pack.hpp>

using namespace opweave;

OPWEAVE_PACK(pack, "no_sigmoid") {
  pack.blacklist(source_op("aten::sigmoid"), since(9), "this chip computes it too coarsely; use hardsigmoid");
}
