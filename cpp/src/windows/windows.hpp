// From queries to weighted rows, for windows of a fixed shape.
#pragma once

#include <functional>

#include "condist/local_polynomial.hpp"
#include "linalg/eigen_solver.hpp"
#include "linalg/gram.hpp"
#include "windows/widening.hpp"

namespace condist {

/// A query's rows, in the order and with the columns of `Rows`, and weights that sum to 1.
struct Window {
  const Columns* rows;  ///< Null if the window failed and was not to be widened.
  double* weight;       ///< Padded with zeros. The visitor may overwrite it.
  double effective_size;
  double min_eigenvalue;  ///< Of the window as given, if it was asked for.
  bool valid;
};

using WindowVisitor = std::function<void(Index query, const Window& window, int worker)>;

struct WindowExtras {
  bool min_eigenvalue = false;
  /// Per query, the number of the row whose block leaves its window, or -1. It may be empty.
  Span<Index> own;
  const Blocks* blocks = nullptr;
  /// May answer some of a tile's queries at their first try, and flag them as done.
  std::function<void(const Boxes&, Span<Index> tile, const Columns& candidates, int worker,
                     Flags& done)>
      shortcut = {};
};

/// Visits the window of each of the `chosen` queries once.
void for_each_window(const Rows& rows, Matrix queries, std::vector<Index> chosen,
                     const LpOptions& options, const WindowExtras& extras,
                     const WindowVisitor& visit);

/// The steps from candidate rows to weights, with their buffers.
class WindowFit {
 public:
  /// Finds the query's rows and their kernel weights.
  void gather(const Boxes& boxes, Index query, const double* codes, const Columns& candidates,
              const LpOptions& options);
  /// Takes out what leaves with the row of this number.
  void leave_out(const Rows& rows, const Blocks& blocks, Index own);
  /// The Gram matrix of the first `terms` terms, unnormalised and without factorials.
  Vector& gram(const Basis& basis, Index terms);
  /// The least eigenvalue of D_n, given the Gram matrix and the sum of all rows' weights.
  double min_eigenvalue(const Basis& basis, Index terms, const Vector& gram, double total_weight,
                        double log_volume);
  /// Finds the weight polynomial, or returns false if the constant term is not estimable.
  bool solve(const Boxes& boxes, Index query, const Basis& basis, Index terms, Vector& gram);
  /// Turns the kernel weights into the final ones. Returns the fit's variance over one row's.
  double apply(const Rows& rows, const Basis& basis);

  Columns rows;
  Vector coefficients;
  double* weight() { return weight_[0]; }

 private:
  std::vector<Slab> slabs_;
  Selection selection_;
  Columns weight_;
  Design design_;
  EigenSolver solver_;
  Vector gram_, factors_;
};

/// Whether each query's window passes, fails or is tried again. It sees only sums over the rows.
class WindowSearch {
 public:
  struct Verdict {
    bool passes, valid;
  };

  WindowSearch(const Rows& rows, Matrix queries, const LpOptions& options, bool min_eigenvalue);

  Index terms(Index query) const { return basis.terms(widening.degree(query)); }
  /// Tests a try's Gram matrix, and if it passes leaves the weight polynomial in `fit`.
  bool solve(Index query, Vector& gram, WindowFit& fit);
  /// Ends a try, or returns nothing if the query gets another. `noise` is the result
  /// of WindowFit::apply, and is read only for a solved window with no threshold.
  std::optional<Verdict> decide(Index query, bool solved, double noise);
  double first_eigenvalue(Index query) const { return tries_[query].first_eigenvalue; }

  const Basis basis;
  Boxes boxes;
  Widening widening;

 private:
  struct Tries {
    double mass = 0, first_eigenvalue = 0;
    bool reached = false;
  };
  bool sparse(Index query) const {
    return tries_[query].mass < options_.min_rows && !widening.widest(query);
  }

  const LpOptions& options_;
  bool min_eigenvalue_;
  std::vector<Tries> tries_;
};

}  // namespace condist
