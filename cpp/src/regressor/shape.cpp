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
      skew_(queries.skew.begin(), queries.skew.end()),
      logits_(copy(queries.logits)),
      block_(queries.block.begin(), queries.block.end()),
      circumstances_(std::move(circumstances)) {
  donors_->check(shape_, queries);
  if (const auto& pooled = shape_.pooled) {
    pooled->check();
    require(responses() == 1 && length(skew_) == size_ &&
                length(logits_) == size_ * length(pooled->masses),
            "a pooled law needs one response, and each query's traits");
  }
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

  const Pooled* const pooled = shape_.pooled.get();
  const bool searches = !pooled || pooled->is_local() || shape_.twin_rows < kInfinity;
  threads = threads_worth((searches ? 2e4 : 4e3) * queries.size(), threads);
  const auto order = searches
                         ? donors_->index().local_order({chosen.data(), queries.size(), d}, threads)
                         : all_of(queries.size());
  struct Workspace {
    MovedDonors moved;
    Smoother smoother;
    Pooler pooler;
  };
  const Circumstances& c = circumstances_;
  const auto build = [&](Index query, Workspace& work) -> Mixture& {
    const auto own = [&](const Vector& part) { return part.empty() ? nullptr : &part[query * q]; };
    const double variance = c.centre_variance.empty() ? 0.0 : c.centre_variance[query];
    const double *offset = own(c.offset), *extra_spread = own(c.extra_spread);
    Pooler::Query asked{0, 1, offset ? *offset : 0.0, extra_spread ? *extra_spread : 0.0, {}};
    if (pooled) {
      if (pooled->follows_centre) {
        asked.centre = centre_[query];
        asked.scale = std::exp(std::clamp(log_scale_[query], -100.0, 100.0));
      } else {
        asked.offset = asked.extra_spread = 0;
      }
      asked.offset += pooled->shift * asked.scale;
      asked.traits = {skew_[query], logits_.data() + query * length(pooled->masses)};
      offset = &asked.offset;
    }
    Mixture* mixture = nullptr;
    double noise = 0;
    if (searches) {
      work.moved.find(*donors_, shape_, positions, query);
      mixture = &work.smoother.build(*donors_, shape_, work.moved, offset, extra_spread);
      noise = 1 / mixture->effective_size + shift * shift * variance;
    }
    if (pooled) {
      const LocalEvidence none;
      const LocalEvidence& local = searches ? work.smoother.evidence(*pooled, work.moved) : none;
      mixture = &work.pooler.build(*pooled, donors_->transform(0), asked, local);
      noise = variance + work.pooler.local_share() * (noise - variance);
    }
    mixture->effective_size = std::max(1 / std::max(noise, 1e-300), 1.0);
    mixture->supported = c.remoteness.empty() || c.remoteness[query] <= 1;
    return *mixture;
  };
  PerWorker<Workspace> workspaces(threads);
  const Index block = std::clamp<Index>(queries.size() / 64, 1, 32);
  parallel_blocks(queries.size(), block, threads, [&](Index first, Index last, int worker) {
    for (Index i = first; i < last; ++i)
      visit(order[i], build(queries[order[i]], workspaces[worker]), worker);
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
