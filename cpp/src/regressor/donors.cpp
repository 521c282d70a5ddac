#include "condist/donors.hpp"

#include <algorithm>

namespace condist {
namespace {

void check_positions(const Positions& positions, Index responses) {
  for (const Matrix& part : {positions.centre, positions.log_scale}) {
    require(part.rows == positions.points.rows && part.cols == responses,
            "each point needs a centre and a scale per response");
  }
}

NeighbourIndex index_of(const Positions& positions, Span<double> weight, const Responses& responses,
                        Index q, const Vector& metric, int threads) {
  const Index n = positions.points.rows;
  check_positions(positions, q);
  for (const Matrix& part : {responses.given, responses.transformed, responses.is_atom}) {
    require(q > 0 && part.rows == n && part.cols == q, "each donor needs its responses");
  }
  Buffer<double> values(n * q * Donors::kValues);
  for (Index k = 0; k < n * q; ++k) {
    double* const own = &values[k * Donors::kValues];
    own[Donors::kTransformed] = responses.transformed.data[k];
    own[Donors::kCentre] = positions.centre.data[k];
    own[Donors::kLogScale] = positions.log_scale.data[k];
    own[Donors::kIsAtom] = responses.is_atom.data[k];
  }
  return {positions.points, weight, {values.data(), n, q * Donors::kValues}, metric, threads};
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

Donors::Donors(const Positions& positions, Span<double> weight, const Responses& responses,
               std::vector<Transform> transforms, const Vector& metric, int threads)
    : transforms_(std::move(transforms)),
      responses_(responses.given.data, responses.given.data + responses.given.size()),
      index_(index_of(positions, weight, responses, length(transforms_), metric, threads)) {
  for (const Transform& transform : transforms_) {
    require(transform.table.size() > 1 && transform.step > 0, "a transform needs a rising table");
  }
}

void Donors::check(const Shape& shape, const Positions& queries) const {
  index_.check(shape.metric, queries.points, shape.neighbours);
  require(length(shape.adjustments) == responses(), "there must be one adjustment per response");
  require(shape.smoothness > 0 && shape.tail_rows > 0, "the smoothing must be positive");
  check_positions(queries, responses());
}

}  // namespace condist
