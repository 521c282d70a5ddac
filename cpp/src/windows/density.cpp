#include "condist/density.hpp"

#include "condist/parallel.hpp"
#include "windows/density_search.hpp"

namespace condist {

Flags periodic_density(const Rows& rows, Matrix queries, Matrix points,
                       const DensityOptions& options, double* out) {
  DensitySearch search(rows, queries, points, options);
  PerWorker<KernelSums> workers(options.threads);
  const auto visit = [&](Span<Index> tile, const Columns& candidates, int worker) {
    KernelSums& sums = workers[worker];
    sums.compute(search.boxes, tile, candidates, search.sorted, options);
    for (Index t = 0; t < tile.size(); ++t) {
      search.decide(tile[t], sums.denominators[t], &sums.numerators[t * sums.width], out);
    }
  };
  search.widening.run(all_of(queries.rows), search.sharing(), options.threads, visit);
  return std::move(search.valid);
}

}  // namespace condist
