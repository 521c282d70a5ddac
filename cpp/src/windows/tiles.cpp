#include "windows/tiles.hpp"

#include <algorithm>
#include <deque>
#include <limits>

#include "base/kernel_math.hpp"
#include "base/sort.hpp"
#include "condist/parallel.hpp"

namespace condist {

Boxes::Boxes(const Rows& rows, Matrix queries, const Vector& bandwidth)
    : scale(queries.rows, 1.0), rows_(rows), queries_(queries), bandwidth_(bandwidth) {
  require(queries.cols == rows.covariates(), "the queries must have the same columns as x");
  require(length(bandwidth) == rows.numeric(), "there must be one bandwidth per numeric column");
  for (const double h : bandwidth) require(h > 0, "a bandwidth must be positive");
  for (Index i = 0; i < queries.size(); ++i) {
    require(std::isfinite(queries.data[i]), "the queries must be finite");
  }
}

void Boxes::slabs(Index query, std::vector<Slab>& out) const {
  out.resize(rows_.numeric());
  for (Index j = 0; j < rows_.numeric(); ++j) {
    out[j] = Slab::around(rows_, j, centre(query, j), reach(query, j));
  }
}

double Boxes::log_volume(Index query) const {
  double total = 0;
  for (Index j = 0; j < rows_.numeric(); ++j) total += std::log(reach(query, j));
  return total;
}

namespace {

// Copying a row costs about as much as testing it for this many queries.
constexpr double kCopyCost = 3;
// Each copy kept on the way down is at most this share of the last, which bounds their memory.
constexpr double kWorthKeeping = 0.75;

// Fewer queries than this lie too far apart to share the cost of a copy.
constexpr Index kLeastToTile = 48;

struct Node {
  Index* first;
  Index* last;
  Index size() const { return last - first; }
};

class Traversal {
 public:
  Traversal(const Boxes& boxes, Index queries, int sharing)
      : boxes_(boxes),
        rows_(boxes.rows()),
        sharing_(sharing),
        largest_tile_(std::clamp<Index>(queries / 16, 1, 64)) {}

  struct Shape {
    std::vector<Slab> slabs;
    double share = 1;  ///< Of the rows' bounding box.
    Index split = -1;  ///< The column to halve, or -1 for a tile.
  };

  void measure(Node node, Shape& shape) const {
    constexpr double infinity = std::numeric_limits<double>::infinity();
    constexpr double slack = 8 * std::numeric_limits<double>::epsilon();
    shape.slabs.resize(rows_.numeric());
    shape.share = 1;
    shape.split = 0;
    double best_saving = 0;
    for (Index j = 0; j < rows_.numeric(); ++j) {
      double low = infinity, high = -infinity, reach = 0;
      for (const Index* q = node.first; q < node.last; ++q) {
        const double centre = boxes_.centre(*q, j);
        low = std::min(low, centre);
        high = std::max(high, centre);
        reach = std::max(reach, boxes_.reach(*q, j));
      }
      const double centre = low / 2 + high / 2, half = high / 2 - low / 2, period = rows_.period(j);
      const double margin = slack * (std::abs(centre) + half + reach + period);
      shape.slabs[j] = Slab::around(rows_, j, centre, half + reach + margin);

      const double extent = rows_.high(j) - rows_.low(j);
      const auto covered = [&](double middle, double width) {
        if (period > 0) return 2 * width;
        return std::min(middle + width, rows_.high(j)) - std::max(middle - width, rows_.low(j));
      };
      const double whole = covered(centre, half + reach);
      if (!(whole > 0 && extent > 0)) continue;
      shape.share *= std::min(1.0, whole / extent);
      const double halves = covered(centre - half / 2, half / 2 + reach) +
                            covered(centre + half / 2, half / 2 + reach);
      // The second term splits along the widest column when no single split saves anything yet.
      const double saving = 1 - halves / (2 * whole) + 0.01 * half / (half + reach);
      if (saving > best_saving) {
        best_saving = saving;
        shape.split = j;
      }
    }
    const bool worth_splitting = node.size() * best_saving > kCopyCost * sharing_;
    if (node.size() <= largest_tile_ && !worth_splitting) shape.split = -1;
    if (node.size() == 1) shape.split = -1;
  }

  std::pair<Node, Node> halve(Node node, Index column) const {
    // Tiles of whole packs of queries waste no lanes.
    Index* const middle =
        node.first + (node.size() > 11 ? (node.size() + 8) / 16 * 8 : node.size() / 2);
    if (column < rows_.numeric()) {
      Buffer<Keyed> keyed(node.size());
      for (Index i = 0; i < node.size(); ++i)
        keyed[i] = {boxes_.centre(node.first[i], column), node.first[i]};
      split_at(keyed.data(), node.size(), middle - node.first);
      for (Index i = 0; i < node.size(); ++i) node.first[i] = keyed[i].index;
    }
    return {{node.first, middle}, {middle, node.last}};
  }

  void divide(Node node, Index parts, Shape& shape, std::vector<Node>& out) const {
    checkpoint();
    if (parts > 1) measure(node, shape);
    if (parts <= 1 || shape.split < 0) return out.push_back(node);
    const auto [left, right] = halve(node, shape.split);
    divide(left, (parts + 1) / 2, shape, out);
    divide(right, (parts + 1) / 2, shape, out);
  }

  struct Stack {
    Shape shape;
    Selection selection;
    std::deque<Columns> levels;
  };

  void descend(Node node, const Columns* rows, double share, Index depth, Stack& stack, int worker,
               const TileVisitor& visit) const {
    checkpoint();
    measure(node, stack.shape);
    const Index split = stack.shape.split;
    // A tile is always filtered, so that its rows do not depend on the path that led to it.
    if (split < 0 || stack.shape.share < kWorthKeeping * share) {
      share = stack.shape.share;
      const Index kept = stack.selection.mark(*rows, stack.shape.slabs);
      if (kept < (split < 0 ? 1.0 : kWorthKeeping) * rows->size()) {
        if (depth == length(stack.levels)) stack.levels.emplace_back();
        stack.selection.copy(*rows, stack.levels[depth]);
        rows = &stack.levels[depth++];
      }
    }
    if (split < 0) return visit({node.first, node.size()}, *rows, worker);
    const auto [left, right] = halve(node, split);
    descend(left, rows, share, depth, stack, worker, visit);
    descend(right, rows, share, depth, stack, worker, visit);
  }

 private:
  const Boxes& boxes_;
  const Rows& rows_;
  int sharing_;
  Index largest_tile_;
};

}  // namespace

void for_each_tile(const Boxes& boxes, std::vector<Index>& queries, int sharing, int threads,
                   const TileVisitor& visit) {
  if (queries.empty()) return;
  const Rows& rows = boxes.rows();
  threads = threads_worth(length(queries) * (0.2 * rows.size() + 300), threads);
  if (length(queries) < kLeastToTile) {
    return parallel_for(length(queries), threads, [&](Index i, int worker) {
      visit({&queries[i], 1}, rows.columns(), worker);
    });
  }

  const Traversal traversal(boxes, length(queries), sharing);
  PerWorker<Traversal::Stack> stacks(threads);
  // Each task starts from all the rows, so there are only as many as balancing the load needs.
  // The last halvings are shared out, which also wakes the threads while there is work to do.
  constexpr Index kTasksPerThread = 8;
  std::vector<Node> tasks{{queries.data(), queries.data() + queries.size()}};
  if (threads > 1) {
    const Node all = tasks[0];
    std::vector<Node> branches;
    traversal.divide(all, threads, stacks[0].shape, branches);
    std::vector<std::vector<Node>> twigs(branches.size());
    parallel_for(length(branches), threads, [&](Index branch, int worker) {
      traversal.divide(branches[branch], kTasksPerThread, stacks[worker].shape, twigs[branch]);
    });
    tasks.clear();
    for (const auto& part : twigs) tasks.insert(tasks.end(), part.begin(), part.end());
  }
  parallel_for(length(tasks), threads, [&](Index task, int worker) {
    traversal.descend(tasks[task], &rows.columns(), 1.0, 0, stacks[worker], worker, visit);
  });
}

}  // namespace condist
