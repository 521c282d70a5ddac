#include "condist/shape.hpp"

#include <algorithm>

#include "condist/parallel.hpp"
#include "regressor/smoother.hpp"

namespace condist {
namespace {

Vector copy(Matrix matrix) { return {matrix.data, matrix.data + matrix.size()}; }

Mixture evenly_mixed(const std::vector<Mixture>& parts) {
  const double share = 1.0 / parts.size();
  Mixture all;
  all.spreads.resize(parts[0].spreads.size());
  all.supported = false;
  for (const Mixture& part : parts) {
    for (const double weight : part.weights) all.weights.push_back(share * weight);
    all.tail += share * part.tail;
    all.effective_size += share * part.effective_size;
    all.supported = all.supported || part.supported;
  }
  for (Index j = 0; j < length(all.spreads); ++j) {
    Mixture::Spread& spread = all.spreads[j];
    spread.tail_centre = parts[parts.size() / 2].spreads[j].tail_centre;
    for (const Mixture& part : parts) {
      all.centres.insert(all.centres.end(), part.centre(j), part.centre(j) + part.size());
      for (Index k = 0; k < part.size(); ++k) all.widths.push_back(part.width(j, k));
      const Mixture::Spread& own = part.spreads[j];
      spread.tail_scale +=
          share * (own.tail_scale + std::abs(own.tail_centre - spread.tail_centre));
    }
  }
  return all;
}

}  // namespace

ShapeLaws::ShapeLaws(std::shared_ptr<const Donors> donors, Shape shape, const ShapeQueries& queries)
    : donors_(std::move(donors)),
      shape_(std::move(shape)),
      points_(copy(queries.positions.points)),
      centre_(copy(queries.positions.centre)),
      log_scale_(copy(queries.positions.log_scale)),
      centre_variance_(queries.centre_variance.begin(), queries.centre_variance.end()),
      remoteness_(queries.remoteness.begin(), queries.remoteness.end()),
      starts_(queries.starts.begin(), queries.starts.end()) {
  donors_->check(shape_, queries.positions);
  const Index count = queries.positions.points.rows;
  if (starts_.empty()) starts_ = all_of(count + 1);
  require(starts_[0] == 0 && starts_.back() == count &&
              std::adjacent_find(starts_.begin(), starts_.end(), std::greater_equal<>()) ==
                  starts_.end(),
          "the starts must rise through the queries");
  require(length(centre_variance_) == count && length(remoteness_) == count,
          "each query needs its centre's variance and its remoteness");
}

void ShapeLaws::build(Span<Index> queries, int threads, const MixtureVisitor& visit) const {
  const Index d = donors_->index().dimensions(), q = responses(), count = starts_.back();
  const Positions positions{
      {points_.data(), count, d}, {centre_.data(), count, q}, {log_scale_.data(), count, q}};
  Vector chosen;
  for (const Index law : queries) {
    const double* const first = positions.points[starts_[law]];
    chosen.insert(chosen.end(), first, first + d);
  }
  double shift = 0;
  for (const Adjustment& adjustment : shape_.adjustments) shift = std::max(shift, adjustment.shift);

  threads = threads_worth(2e4 * queries.size(), threads);
  const auto order = donors_->index().local_order({chosen.data(), queries.size(), d}, threads);
  PerWorker<MovedDonors> moved(threads);
  PerWorker<Smoother> smoothers(threads);
  const auto build = [&](Index query, int worker) -> const Mixture& {
    moved[worker].find(*donors_, shape_, positions, query);
    Mixture& mixture = smoothers[worker].build(*donors_, shape_, moved[worker]);
    const double noise = 1 / mixture.effective_size + shift * shift * centre_variance_[query];
    mixture.effective_size = std::max(1 / noise, 1.0);
    mixture.supported = remoteness_[query] <= 1;
    return mixture;
  };
  const Index block = std::clamp<Index>(queries.size() / 64, 1, 32);
  parallel_blocks(queries.size(), block, threads, [&](Index first, Index last, int worker) {
    for (Index i = first; i < last; ++i) {
      const Index begin = starts_[queries[order[i]]], end = starts_[queries[order[i]] + 1];
      if (end - begin == 1) {
        visit(order[i], build(begin, worker), worker);
        continue;
      }
      std::vector<Mixture> parts;
      for (Index query = begin; query < end; ++query) parts.push_back(build(query, worker));
      visit(order[i], evenly_mixed(parts), worker);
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
      double total = 0;
      for (Index i = 0; i < width; ++i) total += window.weight()[i];
      for (Index i = 0; i < width; ++i) {
        rows[query * width + i] = window.given(index, i);
        weights[query * width + i] = window.weight()[i] / total;
      }
    }
  });
}

}  // namespace condist
