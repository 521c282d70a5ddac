#include "windows/density_search.hpp"

#include <algorithm>

#include "base/kernel_math.hpp"

namespace condist {

DensitySearch::DensitySearch(const Rows& rows, Matrix queries, Matrix points,
                             const DensityOptions& options)
    : sorted(rows, points, options),
      width(options.grid ? points.rows : 1),
      boxes(rows, queries, options.bandwidth_x),
      widening(boxes, 0, options.min_density > 0),
      valid(queries.rows),
      options_(options) {
  require(rows.numeric() == rows.covariates(), "the density takes numeric columns only");
  require(options.grid || points.rows == queries.rows, "there must be one point per query");
  require(length(options.bandwidth_y) == rows.responses(), "y needs one bandwidth per column");
  require(options.threads > 0, "threads must be positive");
  const double log_height = std::log(kernel_height(options.kernel));
  double log_scale_y = 0;
  for (Index j = 0; j < rows.responses(); ++j) {
    const double h = options.bandwidth_y[j], period = rows.period_y(j);
    require(h > 0 && (period == 0 || h <= kMaxPeriodsPerBandwidth * period),
            "a bandwidth of y is out of range");
    log_scale_y += log_height - std::log(h);
  }
  scale_y_ = std::exp(log_scale_y);
  log_scale_x_ = rows.numeric() * log_height - std::log(rows.total_weight());
}

void DensitySearch::decide(Index query, double below, const double* numerators, double* out) {
  bool passes = below > 0;
  if (passes && widening.applies_threshold(query)) {
    // The margin lets a density that equals the bound pass, despite the logarithms' rounding.
    passes = below * std::exp(log_scale_x_ - boxes.log_volume(query)) >=
             options_.min_density / 2 * (1 - 1e-13);
  }
  valid[query] = passes && widening.first_try(query);
  if (!passes && options_.fallback == Fallback::widen && widening.retry(query, below)) return;

  double* const answers = out + query * width;
  const double failed = options_.fallback == Fallback::zero ? 0.0 : std::nan("");
  const double scale = scale_y_, ceiling = options_.max_density;
  for (Index k = 0; k < width; ++k) {
    const double density = numerators[k] > 0 ? numerators[k] / below * scale : 0.0;
    answers[options_.grid ? sorted.order[k] : 0] = passes ? std::min(density, ceiling) : failed;
  }
}

}  // namespace condist
