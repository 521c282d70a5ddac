#include "condist/shape.hpp"

#include <algorithm>

#include "condist/parallel.hpp"
#include "regressor/smoother.hpp"

namespace condist {
namespace {

Vector copy(Matrix matrix) { return {matrix.data, matrix.data + matrix.size()}; }

}  // namespace

ShapeLaws::ShapeLaws(std::shared_ptr<const Donors> donors, Shape shape, const Positions& queries,
                     Circumstances circumstances)
    : donors_(std::move(donors)),
      shape_(std::move(shape)),
      size_(queries.points.rows),
      points_(copy(queries.points)),
      centre_(copy(queries.centre)),
      log_scale_(copy(queries.log_scale)),
      block_(queries.block.begin(), queries.block.end()),
      circumstances_(std::move(circumstances)) {
  donors_->check(shape_, queries);
  const auto fits = [&](const Vector& part, Index each) {
    return part.empty() || length(part) == size_ * each;
  };
  const Circumstances& c = circumstances_;
  require(fits(c.centre_variance, 1) && fits(c.remoteness, 1) && fits(c.offset, responses()) &&
              fits(c.extra_spread, responses()),
          "the circumstances do not match the queries");
}

void ShapeLaws::build(Span<Index> queries, int threads, const MixtureVisitor& visit) const {
  const Index d = donors_->index().dimensions(), q = responses();
  const Positions positions{{points_.data(), size_, d},
                            {centre_.data(), size_, q},
                            {log_scale_.data(), size_, q},
                            block_};
  Vector chosen;
  for (const Index law : queries) {
    chosen.insert(chosen.end(), positions.points[law], positions.points[law] + d);
  }
  double shift = 0;
  for (const Adjustment& adjustment : shape_.adjustments) shift = std::max(shift, adjustment.shift);

  threads = threads_worth(2e4 * queries.size(), threads);
  const auto order = donors_->index().local_order({chosen.data(), queries.size(), d}, threads);
  PerWorker<MovedDonors> moved(threads);
  PerWorker<Smoother> smoothers(threads);
  const Circumstances& c = circumstances_;
  const Index block = std::clamp<Index>(queries.size() / 64, 1, 32);
  parallel_blocks(queries.size(), block, threads, [&](Index first, Index last, int worker) {
    for (Index i = first; i < last; ++i) {
      const Index query = queries[order[i]];
      const auto own = [&](const Vector& part) {
        return part.empty() ? nullptr : &part[query * q];
      };
      moved[worker].find(*donors_, shape_, positions, query);
      Mixture& mixture = smoothers[worker].build(*donors_, shape_, moved[worker], own(c.offset),
                                                 own(c.extra_spread));
      const double variance = c.centre_variance.empty() ? 0.0 : c.centre_variance[query];
      const double noise = 1 / mixture.effective_size + shift * shift * variance;
      mixture.effective_size = std::max(1 / noise, 1.0);
      mixture.supported = c.remoteness.empty() || c.remoteness[query] <= 1;
      visit(order[i], mixture, worker);
    }
  });
}

void shape_weights(const Donors& donors, const Shape& shape, Matrix points, int threads,
                   Index* rows, double* weights) {
  const NeighbourIndex& index = donors.index();
  index.check(shape.metric, points, shape.neighbours);
  const Index width = std::min(shape.neighbours, index.size());
  PerWorker<Neighbourhood> windows(threads);
  parallel_blocks(points.rows, 32, threads, [&](Index first, Index last, int worker) {
    Neighbourhood& window = windows[worker];
    for (Index query = first; query < last; ++query) {
      window.find(index, points[query], width, shape.metric);
      window.weigh(shape.metric);
      share_out(window, shape);
      for (Index i = 0; i < width; ++i) {
        rows[query * width + i] = window.given(index, i);
        weights[query * width + i] = window.weight()[i];
      }
    }
  });
}

}  // namespace condist
