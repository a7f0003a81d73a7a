// Overrides prim::If: computes both branches, and picks between their results.
#include <opweave/pack.hpp>

using namespace opweave;

OPWEAVE_PACK(pack, "own_if") {
  pack.rule("prim::If", since(9), [](Context& cx, Value condition, const Arg& if_true, const Arg& if_false) {
    Args results = cx.lower(if_true, {});
    const Args others = cx.lower(if_false, {});
    for (std::size_t i = 0; i < results.size(); ++i) results[i] = where(condition, results[i], others[i]);
    return Arg::tuple(results);
  });
}
