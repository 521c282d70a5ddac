#include <algorithm>

#include "base/kernel_math.hpp"
#include "base/sort.hpp"
#include "condist/parallel.hpp"
#include "regressor/transport.hpp"

namespace condist {
namespace {

using namespace simd;

// A kernel's width follows the distance within which this share of the window lies.
constexpr double kNearShare = 0.25;
// Kernels nearer than this share of their width become one.
constexpr double kMergeShare = 0.25;
// A window of nothing but atoms keeps this much of the usual tail.
constexpr double kTailAmongAtoms = 0.01;

double unwarped(const Unwarp& unwarp, double z) {
  const double position = (z - unwarp.first) / unwarp.step;
  const double last = static_cast<double>(length(unwarp.table) - 2);
  const auto cell = static_cast<Index>(position > 0 ? std::min(position, last) : 0.0);
  const double* const at = &unwarp.table[cell];
  return at[0] + (position - cell) * (at[1] - at[0]);
}

class Smoother {
 public:
  const Mixture& build(const ShapeModel& model, const double* query, const double* place,
                       const double* doubt, double smoothness, double tail_rows) {
    window_.find(*model.index, query, model.shape.neighbours, model.shape.metric);
    window_.weigh(model.shape.metric);
    move_responses(window_, model.shape, place, moved_);
    const Index size = window_.size(), q = length(model.unwarps);
    double* const weight = window_.weight();
    double total = 0, noise = 0;
    for (Index i = 0; i < size; ++i) total += weight[i];
    for (Index i = 0; i < size; ++i) {
      weight[i] = std::max(weight[i] / total, 1e-30);
      noise += weight[i] * weight[i] / std::max(window_.own_weight()[i], 1.0);
    }

    mixture_.spreads.resize(q);
    mixture_.weights.assign(weight, weight + size);
    mixture_.centres.resize(q * size);
    mixture_.widths.resize(q * size);
    const double narrowing = smoothness * std::pow(noise, 1.0 / (4 + q));
    double smooth_share = 0, shift = 0;
    for (Index j = 0; j < q; ++j) {
      smooth_share = std::max(smooth_share, smooth(model, j, narrowing));
      shift = std::max(shift, model.shape.transports[j].shift);
    }
    if (q == 1) condense(model.unwarps[0].axis);

    const bool varies = std::any_of(model.unwarps.begin(), model.unwarps.end(),
                                    [](const Unwarp& unwarp) { return unwarp.spread > 0; });
    // A heavy twin of the query says little about how far the other rows reach.
    const double rows = std::max(1 / noise, 0.2 * size);
    mixture_.tail =
        varies * std::max(smooth_share, kTailAmongAtoms) * tail_rows / (rows + tail_rows);
    mixture_.effective_size = std::max(1 / (noise + shift * shift * doubt[0]), 1.0);
    mixture_.supported = doubt[1] <= 1;
    return mixture_;
  }

 private:
  struct Point {
    double value, weight, width;
    Index row;
  };

  // Sets coordinate j of every component and of the tail. Returns the weight that is not atoms.
  double smooth(const ShapeModel& model, Index j, double narrowing) {
    const Unwarp& unwarp = model.unwarps[j];
    const Index size = window_.size(), q = length(model.unwarps);
    const double* const is_atom = window_.value(kShapeValues * j + kIsAtom);
    double* const centres = &mixture_.centres[j * size];
    double* const widths = &mixture_.widths[j * size];
    for (Index i = 0; i < size; ++i) {
      centres[i] = is_atom[i] ? model.responses[window_.given(*model.index, i) * q + j]
                              : unwarp.axis.fold(unwarped(unwarp, moved_[kMovedColumns * j][i]));
    }
    points_.clear();
    atoms_.clear();
    double share = 0;
    for (const auto& [value, i] : sorter_.sort(size, [&](Index i) { return centres[i]; })) {
      (is_atom[i] ? atoms_ : points_).push_back({value, mixture_.weights[i], 0.0, i});
      share += is_atom[i] ? 0.0 : mixture_.weights[i];
      widths[i] = 0;
    }
    Mixture::Spread& spread = mixture_.spreads[j];
    if (points_.size() < 4) {
      // Too few to show a spread, so the whole response's stands in.
      for (Point& point : points_)
        widths[point.row] = point.width = std::max(0.1 * unwarp.spread, unwarp.least_width);
      spread = {0, points_.empty() ? atoms_[atoms_.size() / 2].value : points_[0].value,
                unwarp.spread};
      return share;
    }

    // No row counts for much here, so that a twin of the query does not hide the others' spacing.
    const Index count = length(points_);
    sums_.resize(count + 1);
    double sum = sums_[0] = 0;
    for (Index i = 0; i < count; ++i)
      sums_[i + 1] = sum += std::min(points_[i].weight, 0.04 * share);
    const auto quantile = [&](double p) {
      return points_[std::lower_bound(&sums_[1], &sums_[count], p * sum) - &sums_[1]].value;
    };
    const double near = kNearShare * sum;
    double typical = 0;
    for (Index i = 0, left = 0, right = 1; i < count; ++i) {
      const double value = points_[i].value;
      while (right < count && (sums_[right] - sums_[left] < near || right <= i)) ++right;
      while (right < count && points_[right].value - value < value - points_[left].value) {
        ++right;
        while (left < i && sums_[right] - sums_[left + 1] >= near) ++left;
      }
      const double radius = std::max(value - points_[left].value, points_[right - 1].value - value);
      typical += (sums_[i + 1] - sums_[i]) * std::sqrt(points_[i].width = std::sqrt(radius));
    }
    typical = std::pow(typical / sum, 2);
    // The square-root law: a width is the geometric mean of its own radius and the typical one.
    const double widest = (unwarp.axis.ceiling() - unwarp.axis.floor()) / 2;
    for (Point& point : points_) {
      const double width = narrowing * point.width * typical * (1 - point.weight);
      widths[point.row] = point.width = std::min(std::max(width, unwarp.least_width), widest);
    }
    const double scale = (quantile(0.95) - quantile(0.05)) / 2;
    spread = {0, quantile(0.5),
              std::max(scale, std::max(unwarp.least_width, 0.5 * unwarp.axis.whole))};
    return share;
  }

  // For a scalar response: merges close kernels, and draws them together to undo most of the
  // spread that smoothing adds.
  void condense(const Axis& axis) {
    merged_.resize(3, length(points_));
    double* const centre = merged_[0];
    double* const weight = merged_[1];
    double* const width = merged_[2];
    Index count = 0;
    for (Index first = 0, last; first < length(points_); first = last, ++count) {
      const Point& start = points_[first];
      double mass = 0, moment = 0, breadth = 0;
      for (last = first; last < length(points_); ++last) {
        const Point& point = points_[last];
        if (point.value - start.value > kMergeShare * std::min(start.width, point.width)) break;
        mass += point.weight;
        moment += point.weight * (point.value - start.value);
        breadth += point.weight * point.width;
      }
      centre[count] = start.value + moment / mass;
      weight[count] = mass;
      width[count] = breadth / mass;
    }
    std::fill_n(weight + count, kWidth, 0.0);
    std::fill_n(centre + count, kWidth, 0.0);

    mixture_.weights.assign(weight, weight + count);
    mixture_.widths.assign(width, width + count);
    mixture_.centres.assign(centre, centre + count);
    for (Index k = 0; k < count; ++k) {
      // Near a limit the other side is missing, and the mean shift would only point inwards.
      if (centre[k] - width[k] < axis.floor() || centre[k] + width[k] > axis.ceiling()) continue;
      Pack mass{}, moment{};
      const double inverse = 1 / width[k];
      for (Index i = 0; i < count; i += kWidth) {
        const Pack gap = load(centre + i) - centre[k];
        const Pack pull = load(weight + i) * taper<1>(gap * inverse);
        mass += pull;
        moment += pull * gap;
      }
      mixture_.centres[k] += 0.5 * sum(moment) / sum(mass);
    }
    for (Index i = 0; i < length(atoms_); ++i) {
      if (i == 0 || atoms_[i].value != atoms_[i - 1].value) {
        mixture_.weights.push_back(0);
        mixture_.widths.push_back(0);
        mixture_.centres.push_back(atoms_[i].value);
      }
      mixture_.weights.back() += atoms_[i].weight;
    }
  }

  Neighbourhood window_;
  Columns moved_, merged_;
  Sorter sorter_;
  std::vector<Point> points_, atoms_;
  Vector sums_;
  Mixture mixture_;
};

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

ShapeLaws::ShapeLaws(std::shared_ptr<const ShapeModel> model, Matrix queries, Matrix places,
                     Matrix doubts, std::vector<Index> starts, double smoothness, double tail_rows)
    : model_(std::move(model)),
      queries_(queries.data, queries.data + queries.size()),
      places_(places.data, places.data + places.size()),
      doubts_(doubts.data, doubts.data + doubts.size()),
      starts_(starts.empty() ? all_of(queries.rows + 1) : std::move(starts)),
      smoothness_(smoothness),
      tail_rows_(tail_rows) {
  check_shape(*model_->index, model_->shape, queries, places);
  const Index q = responses();
  require(q == length(model_->shape.transports) &&
              length(model_->responses) == q * model_->index->size(),
          "the responses do not match the index");
  for (const Unwarp& unwarp : model_->unwarps) {
    require(unwarp.table.size() > 1 && unwarp.step > 0, "a warp needs a rising table");
  }
  require(starts_[0] == 0 && starts_.back() == queries.rows &&
              std::adjacent_find(starts_.begin(), starts_.end(), std::greater_equal<>()) ==
                  starts_.end(),
          "the starts must rise through the queries");
  require(doubts.rows == queries.rows && doubts.cols == 2, "each query needs its doubts");
  require(smoothness > 0 && tail_rows > 0, "the smoothing must be positive");
}

void ShapeLaws::build(Span<Index> queries, int threads, const MixtureVisitor& visit) const {
  const Index d = model_->index->dimensions(), q = responses();
  Vector chosen;
  for (const Index law : queries) {
    const double* const first = &queries_[starts_[law] * d];
    chosen.insert(chosen.end(), first, first + d);
  }
  threads = threads_worth(2e4 * queries.size(), threads);
  const auto order = model_->index->local_order({chosen.data(), queries.size(), d}, threads);
  PerWorker<Smoother> smoothers(threads);
  const Index block = std::clamp<Index>(queries.size() / 64, 1, 32);
  parallel_blocks(queries.size(), block, threads, [&](Index first, Index last, int worker) {
    for (Index i = first; i < last; ++i) {
      const auto build = [&](Index query) -> const Mixture& {
        return smoothers[worker].build(*model_, &queries_[query * d], &places_[query * 2 * q],
                                       &doubts_[query * 2], smoothness_, tail_rows_);
      };
      const Index begin = starts_[queries[order[i]]], end = starts_[queries[order[i]] + 1];
      if (end - begin == 1) {
        visit(order[i], build(begin), worker);
        continue;
      }
      std::vector<Mixture> parts;
      for (Index query = begin; query < end; ++query) parts.push_back(build(query));
      visit(order[i], evenly_mixed(parts), worker);
    }
  });
}

void shape_weights(const ShapeModel& model, Matrix queries, int threads, Index* rows,
                   double* weights) {
  check_metric(*model.index, model.shape.metric, queries, model.shape.neighbours);
  const Index width = std::min(model.shape.neighbours, model.index->size());
  PerWorker<Neighbourhood> windows(threads);
  parallel_blocks(queries.rows, 32, threads, [&](Index first, Index last, int worker) {
    Neighbourhood& window = windows[worker];
    for (Index query = first; query < last; ++query) {
      window.find(*model.index, queries[query], width, model.shape.metric);
      window.weigh(model.shape.metric);
      double total = 0;
      for (Index i = 0; i < width; ++i) total += window.weight()[i];
      for (Index i = 0; i < width; ++i) {
        rows[query * width + i] = window.given(*model.index, i);
        weights[query * width + i] = window.weight()[i] / total;
      }
    }
  });
}

}  // namespace condist
