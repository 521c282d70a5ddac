#include "regressor/moved_donors.hpp"

#include "base/kernel_math.hpp"

namespace condist {

using namespace simd;

double share_out(Neighbourhood& window, const Shape& shape) {
  double* const weight = window.weight();
  const auto twin = [&](Index i) {
    return window.squared_distance()[i] == 0 ? window.own_weight()[i] : 0.0;
  };
  double total = 0, twins = 0;
  for (Index i = 0; i < window.size(); ++i) total += weight[i], twins += twin(i);
  const double per_twin = 1 / (twins + shape.twin_rows), rest = (1 - twins * per_twin) / total;
  for (Index i = 0; i < window.size(); ++i) {
    weight[i] = std::max(rest * weight[i] + per_twin * twin(i), 1e-30);
  }
  return twins * per_twin;
}

void MovedDonors::find(const Donors& donors, const Shape& shape, const Positions& queries,
                       Index query) {
  window.find(donors.index(), queries.points[query], shape.neighbours, shape.metric,
              queries.block.empty() ? -1 : queries.block[query]);
  window.weigh(shape.metric);
  // A ratio of scales beyond e^3 says more about the scale model's noise than about the law.
  const Pack most = splat(3.0);
  moved_.resize(kColumns * donors.responses(), window.size());
  for (Index j = 0; j < donors.responses(); ++j) {
    const Adjustment& adjustment = shape.adjustments[j];
    const Axis range = donors.transform(j).range();
    const double period = range.period, from = range.floor(), to = range.ceiling();
    const double centre = queries.centre[query][j], log_scale = queries.log_scale[query][j];
    for (Index i = 0; i < window.size(); i += kWidth) {
      const auto own = [&](Donors::Value value) {
        return load(window.value(Donors::kValues * j + value) + i);
      };
      const Pack t = own(Donors::kTransformed);
      const Pack moves = load(window.squared_distance() + i) > 0.0
                             ? max(1.0 - own(Donors::kMass), Pack{})
                             : Pack{};
      Pack gap = centre - own(Donors::kCentre), residual = t - own(Donors::kCentre);
      if (period > 0) gap = nearest_image(gap, period), residual = nearest_image(residual, period);
      const Pack log_gap = min(max(log_scale - own(Donors::kLogScale), -most), most);
      const Pack ratio = exp(adjustment.stretch + adjustment.scaling * log_gap);
      Pack z = t + moves * (adjustment.shift * gap + (ratio - 1.0) * residual), sign = moves;
      if (period == 0) {
        const Pack inside = min(z - from, to - z);
        sign = inside < from - to ? Pack{} : inside < 0.0 ? -sign : sign;
        z = z < from ? min(range.image(z, from), splat(to))
            : z > to ? max(range.image(z, to), splat(from))
                     : z;
      }
      store(column(j, kMoved) + i, z);
      store(column(j, kByShift) + i, sign * gap);
      store(column(j, kByStretch) + i, sign * ratio * residual);
      store(column(j, kByScaling) + i, sign * ratio * residual * log_gap);
    }
  }
}

}  // namespace condist
