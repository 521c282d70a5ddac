#include "condist/density.hpp"

#include <algorithm>

#include "condist/parallel.hpp"
#include "kernel_math.hpp"
#include "kernel_sums.hpp"
#include "widening.hpp"

namespace condist {

Flags periodic_density(const Rows& rows, Matrix queries, Matrix points,
                       const DensityOptions& options, double* out) {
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
  const double scale_y = std::exp(log_scale_y);
  const double log_scale_x = rows.numeric() * log_height - std::log(rows.total_weight());

  const DensityPoints sorted(rows, points, options);
  const Index width = options.grid ? points.rows : 1;
  Boxes boxes(rows, queries, options.bandwidth_x);
  Widening widening(boxes, 0, options.min_density > 0);
  Flags valid(queries.rows);
  PerWorker<KernelSums> workers(options.threads);

  const auto visit = [&](Span<Index> tile, const Columns& candidates, int worker) {
    KernelSums& sums = workers[worker];
    sums.compute(boxes, tile, candidates, sorted, options);
    for (Index t = 0; t < tile.size(); ++t) {
      const Index query = tile[t];
      const double below = sums.denominators[t];
      bool passes = below > 0;
      if (passes && widening.applies_threshold(query)) {
        // The margin lets a density that equals the bound pass, despite the logarithms' rounding.
        passes = below * std::exp(log_scale_x - boxes.log_volume(query)) >=
                 options.min_density / 2 * (1 - 1e-13);
      }
      valid[query] = passes && widening.first_try(query);
      if (!passes && options.fallback == Fallback::widen && widening.retry(query, below)) continue;

      double* const answers = out + query * width;
      const double failed = options.fallback == Fallback::zero ? 0.0 : std::nan("");
      for (Index k = 0; k < width; ++k) {
        const double above = sums.numerators[t * sums.width + k];
        const double density = above > 0 ? above / below * scale_y : 0.0;
        answers[options.grid ? sorted.order[k] : 0] =
            passes ? std::min(density, options.max_density) : failed;
      }
    }
  };
  // A grid's tiles share the kernel of the response as well, so they pay to be larger.
  widening.run(all_of(queries.rows), options.grid ? 2 : 1, options.threads, visit);
  return valid;
}

}  // namespace condist
