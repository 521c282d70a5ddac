#pragma once

#include "condist/array.hpp"

namespace condist {

/// What every partition of a table must know about the whole, from its rows of positive weight.
struct Totals {
  Index size = 0;
  double heaviest = 0;
  double relative_total = 0;  ///< The sum of the weights over the heaviest, or 0 without weights.
  bool counted = true;
  Vector low, high;

  /// Adds another partition's rows.
  void merge(const Totals& other);
};

/// Training rows, copied into columns and sorted by the first response, so that every subset of
/// them is sorted too. Rows of weight zero are dropped.
class Rows {
 public:
  struct Options {
    Vector period;    ///< One per numeric column of x, 0 for a column on the line; or empty.
    Vector period_y;  ///< The same for y.
    /// Whole numbers count repeated rows; other weights are relative. Empty for equal weights.
    Span<double> weight;
    Index categorical = 0;  ///< How many of the last columns of x hold category codes.
    bool sorted = true;     ///< False keeps the given order, for sums that need no ranks.
    bool numbered = false;  ///< Whether to carry each row's position in the input.
    /// For a partition, which may be empty: the table's totals, which scale and bound it.
    const Totals* whole = nullptr;
  };

  Rows(Matrix x, Matrix y, const Options& options, int threads = 1);

  /// Numeric columns, category codes, responses, then the weight and the position if present.
  const Columns& columns() const { return columns_; }
  Index size() const { return columns_.size(); }
  Index numeric() const { return length(period_); }
  Index covariates() const { return covariates_; }
  Index responses() const { return length(period_y_); }
  Index response_column(Index j = 0) const { return covariates_ + j; }
  Index weight_column() const { return covariates_ + responses(); }
  Index number_column() const { return columns_.width() - 1; }
  bool weighted() const { return weighted_; }
  bool numbered() const { return numbered_; }
  /// How many rows the input had, with those of no weight. Every number is less.
  Index given() const { return given_; }
  bool sorted() const { return sorted_; }
  /// Whether the stored weights count rows. If not, they average 1.
  bool counted() const { return totals_.counted; }
  double total_weight() const { return total_weight_; }
  const Totals& totals() const { return totals_; }

  double period(Index j) const { return period_[j]; }
  double period_y(Index j) const { return period_y_[j]; }
  double low(Index j) const { return totals_.low[j]; }
  double high(Index j) const { return totals_.high[j]; }

 private:
  Columns columns_;
  Vector period_, period_y_;
  Totals totals_;
  Index given_, covariates_;
  bool weighted_, numbered_, sorted_;
  double total_weight_ = 0;
};

/// Which of some numbered rows share their errors, and so are held out together.
class Blocks {
 public:
  /// `block` and `leaving` are by the rows' numbers. A row that is held out loses the share
  /// `leaving` of its weight, and `buffer` blocks on each side go with a block. Without `block`
  /// each row is on its own, and the numbers must ascend with the first response.
  Blocks(std::vector<Index> block, Vector leaving, Index buffer = 0, double correlation = 0);

  Index rows() const { return length(leaving_); }
  bool row_by_row() const { return block_.empty(); }
  /// Not for rows that are on their own.
  Index of(Index row) const { return block_[row]; }
  double leaving(Index row) const { return leaving_[row]; }
  Index buffer() const { return buffer_; }
  /// Between the errors of rows that share a block and a window.
  double correlation() const { return correlation_; }

 private:
  std::vector<Index> block_;
  Vector leaving_;
  Index buffer_;
  double correlation_;
};

/// The positions of the rows of x in, or within rounding of, any query's box. For a few queries,
/// finding these first is quicker than copying and sorting every row.
std::vector<Index> rows_near(Matrix x, Matrix queries, const Vector& bandwidth,
                             const Vector& period, int threads);

}  // namespace condist
