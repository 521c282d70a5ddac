#include "condist/donors.hpp"

#include <algorithm>

namespace condist {
namespace {

void check_positions(const Positions& positions, Index responses) {
  require(positions.block.empty() || positions.block.size() == positions.points.rows,
          "there must be one block per point");
  for (const Matrix& part : {positions.centre, positions.log_scale}) {
    require(part.rows == positions.points.rows && part.cols == responses,
            "each point needs a centre and a scale per response");
  }
}

NeighbourIndex index_of(const Positions& positions, const DonorWeights& weights,
                        const Responses& responses, Index q, const Vector& metric, int threads) {
  const Index n = positions.points.rows;
  check_positions(positions, q);
  for (const Matrix& part : {responses.given, responses.transformed, responses.mass}) {
    require(q > 0 && part.rows == n && part.cols == q, "each donor needs its responses");
  }
  require(weights.weight.size() == n && weights.leaving.size() == n,
          "each donor needs its weights");
  const Index width = q * Donors::kValues + 1;
  Buffer<double> values(n * width);
  Vector leaving(n);
  for (Index i = 0; i < n; ++i) {
    double* own = &values[i * width];
    for (Index j = 0; j < q; ++j, own += Donors::kValues) {
      own[Donors::kTransformed] = responses.transformed[i][j];
      own[Donors::kCentre] = positions.centre[i][j];
      own[Donors::kLogScale] = positions.log_scale[i][j];
      own[Donors::kMass] = responses.mass[i][j];
    }
    *own = weights.leaving[i];
    leaving[i] = weights.leaving[i] * weights.weight[i];
  }
  std::shared_ptr<const Exclusions> exclusions;
  if (!positions.block.empty()) {
    const auto each = all_of(n);
    const Exclusions::Rows rows{each, positions.block, leaving, {nullptr, n, 0}};
    exclusions = std::make_shared<Exclusions>(rows, weights.weight, weights.buffer);
  }
  return {positions.points, weights.weight, {values.data(), n, width}, metric, threads, exclusions};
}

}  // namespace

double Transform::backward(double transformed) const {
  const double position = (transformed - first) / step;
  const double last = static_cast<double>(length(table) - 2);
  const auto cell = static_cast<Index>(position > 0 ? std::min(position, last) : 0.0);
  const double* const at = &table[cell];
  return at[0] + (position - cell) * (at[1] - at[0]);
}

Axis Transform::range() const {
  const double last = first + step * static_cast<double>(length(table) - 1);
  return axis.period > 0 ? Axis{last} : Axis{0, -kInfinity, kInfinity, first, last};
}

Donors::Donors(const Positions& positions, const DonorWeights& weights, const Responses& responses,
               std::vector<Transform> transforms, const Vector& metric, int threads)
    : transforms_(std::move(transforms)),
      responses_(responses.given.data, responses.given.data + responses.given.size()),
      index_(index_of(positions, weights, responses, length(transforms_), metric, threads)) {
  for (const Transform& transform : transforms_) {
    require(transform.table.size() > 1 && transform.step > 0, "a transform needs a rising table");
    require(transform.least_width >= 0 && transform.spread >= 0, "a transform's width is negative");
    transform.axis.check();
  }
}

void Donors::check(const Shape& shape, const Positions& queries) const {
  index_.check(shape.metric, queries.points, shape.neighbours);
  require(length(shape.adjustments) == responses(), "there must be one adjustment per response");
  require(shape.smoothness > 0 && shape.tail_rows > 0, "the smoothing must be positive");
  require(shape.twin_rows > 0, "the twins' weight must be positive");
  require(shape.block_correlation == 0 ||
              (shape.block_correlation > 0 && shape.block_correlation <= 1 && index_.exclusions()),
          "a correlation within blocks must be in [0, 1], and needs the donors' blocks");
  check_positions(queries, responses());
}

}  // namespace condist
