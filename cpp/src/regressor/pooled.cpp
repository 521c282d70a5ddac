#include "condist/pooled.hpp"

#include <algorithm>
#include <limits>

namespace condist {

void Pooled::check() const {
  const auto finite = [](const Vector& values) {
    constexpr double most = std::numeric_limits<double>::max();
    return all_within(values, -most, most);
  };
  const auto is_share = [](double share) { return share >= 0 && share <= 1; };
  require(length(errors) == static_cast<Index>(2 * kEdge / kStep) + 1 && finite(errors) &&
              lower_tail.size() > 2 && lower_tail.size() == upper_tail.size() &&
              finite(lower_tail) && finite(upper_tail),
          "the pooled quantiles are not whole");
  axis.check();
  require(is_share(local_share) && is_share(broad_share) && broad_share < 1,
          "a pooled share is out of range");
  require(finite(support) && std::is_sorted(support.begin(), support.end()),
          "the support must ascend");
  for (const Mass& mass : masses) {
    require(!mass.values.empty() && mass.widths.size() == mass.values.size() &&
                mass.weights.size() == mass.values.size() && is_share(mass.local_share),
            "a mass is not whole");
  }
}

bool Pooled::is_local() const {
  return local_share > 0 || std::any_of(masses.begin(), masses.end(),
                                        [](const Mass& mass) { return mass.local_share > 0; });
}

}  // namespace condist
