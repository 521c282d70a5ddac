#include "condist/neighbours.hpp"

#include <algorithm>
#include <cstdint>
#include <limits>

#include "base/simd.hpp"
#include "base/sort.hpp"
#include "condist/parallel.hpp"

namespace condist {
namespace {

using namespace simd;

// The tree is cut at multiples of this many rows whatever the instruction set.
constexpr Index kPack = 16;
constexpr Index kPacksPerLeaf = 12;
// Below this many packs, scanning them all costs less than building and walking a tree.
constexpr Index kPacksWithoutTree = 64;
// About 2,500 rows. A point in a cluster, or in few dimensions, needs far fewer.
constexpr Index kLeavesForNearest = 16;
constexpr float kFar = std::numeric_limits<float>::infinity();

Index count_within(const NeighbourIndex::Search& search, float bound) {
  Index count = 0;
  for (Index i = 0; i < search.count; i += kFloatWidth) {
    count += popcount(at_most(load(&search.distances[i]), splat(bound)));
  }
  return count;
}

// Keeps the nearest `wanted` rows and at most `slack` more, and tightens the bound.
void keep_nearest(NeighbourIndex::Search& search, Index slack) {
  if (search.count <= search.wanted + slack && search.bound < kFar) return;
  if (search.count < search.wanted) return;
  float* const distances = search.distances.data();
  float* const positions = search.positions.data();
  float low = -1, high = search.bound;
  if (high == kFar) high = *std::max_element(distances, distances + search.count);
  std::fill_n(distances + search.count, kFloatWidth, kFar);
  if (count_within(search, high) < search.wanted) high = std::nextafter(high, kFar);

  Index below = 0, within = search.count;
  for (int step = 0; within > search.wanted + slack; ++step) {
    // Interpolating is quick on smooth counts, and halving between times is safe on any.
    const float share = (search.wanted + 0.5f * slack - below) / (within - below);
    const float from = std::max(low, 0.0f);
    float middle = from + (high - from) * (step % 3 == 2 ? 0.5f : share);
    if (step == 6 && low < 0) middle = 0;
    if (!(middle > low && middle < high)) middle = from + 0.5f * (high - from);
    if (!(middle > low && middle < high)) break;
    const Index count = count_within(search, middle);
    if (count >= search.wanted) {
      high = middle, within = count;
    } else {
      low = middle, below = count;
    }
  }

  Index kept = 0;
  if (within > search.wanted + slack) {
    // The rows at `high` are tied: the first ones fill the window, and later ones must be nearer.
    for (Index i = 0, room = search.wanted - below; i < search.count; ++i) {
      if (distances[i] > high || (distances[i] > low && room-- <= 0)) continue;
      distances[kept] = distances[i];
      std::memmove(positions + kept++, positions + i, sizeof(float));
    }
    high = high > 0 ? std::nextafter(high, 0.0f) : -1;
  } else {
    for (Index i = 0; i < search.count; i += kFloatWidth) {
      const Floats distance = load(distances + i), position = load(positions + i);
      const unsigned bits = at_most(distance, splat(high));
      compress(distances + kept, distance, bits);
      compress(positions + kept, position, bits);
      kept += popcount(bits);
    }
  }
  search.count = kept;
  search.bound = high;
}

}  // namespace

void NeighbourIndex::transform(const double* point, float* out) const {
  const bool diagonal = length(metric_) == dimensions_;
  for (Index a = 0; a < dimensions_; ++a) {
    double total = diagonal ? metric_[a] * point[a] : 0.0;
    for (Index b = 0; !diagonal && b < dimensions_; ++b) {
      total += metric_[a * dimensions_ + b] * point[b];
    }
    require(std::abs(total) < 1e15, "a coordinate is not finite");
    out[a] = static_cast<float>(total);
  }
}

Index NeighbourIndex::first_pack(Index node, int level) const {
  return packs_ * (node - (Index{1} << level)) >> level;
}

NeighbourIndex::NeighbourIndex(Matrix coordinates, Span<double> weight, Matrix values,
                               const Vector& metric, int threads,
                               std::shared_ptr<const Exclusions> exclusions)
    : size_(coordinates.rows),
      dimensions_(coordinates.cols),
      width_(dimensions_ + 1 + values.cols),
      padded_((dimensions_ + kFloatWidth - 1) / kFloatWidth * kFloatWidth),
      packs_((size_ + kPack - 1) / kPack),
      metric_(metric),
      exclusions_(std::move(exclusions)),
      given_(all_of(size_)) {
  const Index d = dimensions_;
  require(size_ > 0 && size_ < 2e9 && d > 0, "an index needs rows and coordinates");
  require(weight.size() == size_ && values.rows == size_, "an index's rows do not match");
  require(length(metric) == d || length(metric) == d * d, "the metric does not match the rows");
  require(!exclusions_ || (exclusions_->points() == size_ && exclusions_->values() <= values.cols),
          "the exclusions do not match the rows");
  if (exclusions_) first_blocks_ = last_blocks_ = std::vector<float>(packs_ * kPack);
  threads = threads_worth(50.0 * size_, threads);
  Buffer<float> points(size_ * d);
  parallel_blocks(size_, 1024, threads, [&](Index first, Index last, int) {
    for (Index i = first; i < last; ++i) transform(coordinates[i], &points[i * d]);
  });

  while (packs_ > kPacksWithoutTree && packs_ >> depth_ > kPacksPerLeaf) ++depth_;
  const auto first_row = [&](Index node, int level) {
    return std::min(first_pack(node, level) * kPack, size_);
  };
  Buffer<Keyed> keyed(size_);
  for (int level = 0; level < depth_; ++level) {
    parallel_for(Index{1} << level, threads, [&](Index k, int) {
      const Index node = (Index{1} << level) + k;
      const Index first = first_row(node, level), last = first_row(node + 1, level);
      Index widest = 0;
      float widest_spread = -1;
      for (Index a = 0; a < d; ++a) {
        float spread = 0;
        for (Index i = first, step = (last - first) / 32, half = 16 * step; i < first + half;
             i += step / 2) {
          const float gap = points[given_[i] * d + a] - points[given_[i + half] * d + a];
          spread += gap * gap;
        }
        if (spread > widest_spread) widest = a, widest_spread = spread;
      }
      for (Index i = first; i < last; ++i) {
        keyed[i] = {points[given_[i] * d + widest], given_[i]};
      }
      split_at(&keyed[first], last - first, first_row(2 * node + 1, level + 1) - first);
      for (Index i = first; i < last; ++i) given_[i] = keyed[i].index;
    });
  }

  const Index leaves = Index{1} << depth_;
  // Whole packs are read from each row, so the last needs a margin.
  rows_.resize(size_ * width_ + kPack);
  std::fill(rows_.end() - kPack, rows_.end(), 0.0f);
  leaves_.resize(packs_ * (d + 1) * kPack);
  // The last pack's spare lanes are never within any bound.
  std::fill(leaves_.end() - (d + 1) * kPack, leaves_.end(),
            std::numeric_limits<float>::quiet_NaN());
  boxes_.assign(2 * leaves * 2 * padded_, 0.0f);
  parallel_blocks(leaves, 8, threads, [&](Index first, Index last, int) {
    for (Index node = leaves + first; node < leaves + last; ++node) {
      float* const low = &boxes_[node * 2 * padded_];
      float* const high = low + padded_;
      std::fill_n(low, d, kFar);
      std::fill_n(high, d, -kFar);
      for (Index i = first_row(node, depth_); i < first_row(node + 1, depth_); ++i) {
        const Index from = given_[i];
        float* const lane = &leaves_[i / kPack * (d + 1) * kPack + i % kPack];
        float* const row = &rows_[i * width_];
        for (Index a = 0; a < d; ++a) {
          const float value = lane[a * kPack] = points[from * d + a];
          low[a] = std::min(low[a], value);
          high[a] = std::max(high[a], value);
          row[a] = static_cast<float>(coordinates[from][a]);
        }
        lane[d * kPack] = as_float(i);
        if (exclusions_) {
          first_blocks_[i] = as_float(exclusions_->span(from).first);
          last_blocks_[i] = as_float(exclusions_->span(from).last);
        }
        row[d] = static_cast<float>(weight[from]);
        for (Index k = 0; k < values.cols; ++k)
          row[d + 1 + k] = static_cast<float>(values[from][k]);
      }
    }
  });
  for (Index node = leaves - 1; node > 0; --node) {
    float* const box = &boxes_[node * 2 * padded_];
    const float* const left = &boxes_[2 * node * 2 * padded_];
    const float* const right = left + 2 * padded_;
    for (Index a = 0; a < padded_; ++a) {
      box[a] = std::min(left[a], right[a]);
      box[padded_ + a] = std::max(left[padded_ + a], right[padded_ + a]);
    }
  }
}

void NeighbourIndex::check(const Metric& metric, Matrix queries, Index neighbours) const {
  const Index d = dimensions_;
  require(queries.cols == d, "the queries do not match the index");
  require(length(metric.matrix) == d || length(metric.matrix) == d * d,
          "the metric does not match the index");
  require(metric.derived == 0 ||
              (metric.derived > 0 && metric.derived < d && length(metric.matrix) == d),
          "the derived coordinates do not match the index");
  require(neighbours > 0 && metric.decay >= 0 && metric.spike >= 0, "the window is not valid");
}

float NeighbourIndex::box_distance(Index node, const float* point) const {
  const float* const low = &boxes_[node * 2 * padded_];
  Floats total{};
  for (Index a = 0; a < padded_; a += kFloatWidth) {
    const Floats at = load(point + a);
    const Floats gap = max(max(load(low + a) - at, at - load(low + padded_ + a)), Floats{});
    total += gap * gap;
  }
  return sum<float>(total);
}

void NeighbourIndex::scan(Index first, Index last, Search& search) const {
  constexpr int step = 4;
  const Index d = dimensions_, stride = (d + 1) * kPack;
  const float* const point = search.point.data();
  float* const distances = search.distances.data();
  float* const positions = search.positions.data();
  const Floats bound = splat(search.bound);
  const bool excludes = !search.out.empty();
  const Floats first_out = splat(as_float(search.out.first)),
               last_out = splat(as_float(search.out.last));
  Index count = search.count;
  const auto scan_packs = [&](auto packs, Index pack) {
    for (Index lane = 0; lane < kPack; lane += kFloatWidth) {
      const float* const block = &leaves_[pack * stride + lane];
      Floats total[packs] = {};
      for (Index a = 0; a < d; ++a) {
        unroll<packs>([&](auto k) {
          const Floats gap = load(block + k * stride + a * kPack) - point[a];
          total[k] += gap * gap;
        });
      }
      unroll<packs>([&](auto k) {
        unsigned bits = at_most(total[k], bound);
        if (excludes) {
          const Index at = (pack + k) * kPack + lane;
          bits &= ~(at_most(first_out, load(&first_blocks_[at])) &
                    at_most(load(&last_blocks_[at]), last_out));
        }
        compress(distances + count, total[k], bits);
        compress(positions + count, load(block + k * stride + d * kPack), bits);
        count += popcount(bits);
      });
    }
  };
  for (; first + step <= last; first += step)
    scan_packs(std::integral_constant<int, step>{}, first);
  for (; first < last; ++first) scan_packs(std::integral_constant<int, 1>{}, first);
  search.count = count;
}

void NeighbourIndex::descend(Index node, int level, Search& search) const {
  if (search.leaves == search.most_leaves) return;
  if (level == depth_) {
    ++search.leaves;
    scan(first_pack(node, level), first_pack(node + 1, level), search);
    if (search.count > search.wanted * 3 / 2 + 16 && depth_ > 0)
      keep_nearest(search, search.wanted / 8);
    return;
  }
  const float left = box_distance(2 * node, search.point.data());
  const float right = box_distance(2 * node + 1, search.point.data());
  const Index nearer = 2 * node + (right < left);
  if (std::min(left, right) <= search.bound) descend(nearer, level + 1, search);
  if (std::max(left, right) <= search.bound) descend(nearer ^ 1, level + 1, search);
}

void NeighbourIndex::find(const double* query, Index wanted, Search& search, Index block) const {
  require(block < 0 || exclusions_, "holding blocks out needs exclusions");
  search.out = block < 0 ? BlockRange{} : exclusions_->around(block);
  search.wanted = std::min(wanted, size_);
  search.point.resize(padded_);
  std::fill(search.point.begin(), search.point.end(), 0.0f);
  transform(query, search.point.data());
  const Index room = 2 * search.wanted + (kPacksWithoutTree + 4) * kPack;
  search.distances.resize(room);
  search.positions.resize(room);
  search.count = search.leaves = 0;
  search.bound = kFar;
  descend(1, 0, search);
  require(search.count > 0, "no rows are left once the block is held out");
  keep_nearest(search, 0);
}

std::vector<Index> NeighbourIndex::local_order(Matrix queries, int threads) const {
  std::vector<Index> order = all_of(queries.rows);
  // An index that fits in the second-level cache is quick to read in any order.
  if (length(rows_) < 100000 || queries.rows < 256) return order;
  parallel_blocks(queries.rows, 1024, threads, [&](Index first, Index last, int) {
    std::vector<float> point(padded_);
    for (Index i = first; i < last; ++i) {
      transform(queries[i], point.data());
      Index node = 1;
      for (int level = 0; level < depth_; ++level) {
        node = 2 * node +
               (box_distance(2 * node + 1, point.data()) < box_distance(2 * node, point.data()));
      }
      order[i] = node;
    }
  });
  Sorter sorter;
  const auto& sorted =
      sorter.sort(queries.rows, [&](Index i) { return static_cast<double>(order[i]); });
  for (Index i = 0; i < queries.rows; ++i) order[i] = sorted[i].index;
  return order;
}

std::vector<Index> nearest_others(Matrix points, int threads) {
  const Index n = points.rows;
  require(n > 1, "a nearest other point needs two points");
  const NeighbourIndex index(points, Vector(n, 1.0), {nullptr, n, 0}, Vector(points.cols, 1.0),
                             threads);
  std::vector<Index> found(n);
  PerWorker<NeighbourIndex::Search> searches(threads);
  parallel_blocks(n, 256, threads_worth(2e3 * n, threads),
                  [&](Index first, Index last, int worker) {
                    auto& search = searches[worker];
                    search.most_leaves = kLeavesForNearest;
                    for (Index position = first; position < last; ++position) {
                      index.find(points[index.given(position)], 2, search);
                      found[index.given(position)] =
                          index.given(search.position(search.position(0) == position));
                    }
                  });
  return found;
}

}  // namespace condist
