// Monomial bases, and weighted Gram matrices of them.
#pragma once

#include "condist/array.hpp"

namespace condist {

/// Adds the sum over rows of weight * column a * column b to gram[a * stride + b], for b <= a.
/// Columns are padded, and the weights' padding is zero.
void add_gram(const std::vector<const double*>& columns, const double* weight, Index size,
              double* gram, Index stride);

/// Monomials in order of degree, so that a basis of lower degree is a prefix.
class Basis {
 public:
  /// Terms of degree 2 and more use only the first `curved` of the `columns`.
  Basis(Index columns, int degree, Index curved);

  Index terms() const { return length(terms_); }
  Index terms(int degree) const { return ends_[degree]; }
  /// The factor 1 / alpha! of a term.
  double factor(Index term) const { return terms_[term].factor; }
  /// A term is its parent times this column.
  Index column(Index term) const { return terms_[term].column; }
  Index parent(Index term) const { return terms_[term].parent; }

 private:
  struct Term {
    Index parent, column;
    int power;
    double factor;
  };
  std::vector<Term> terms_;
  std::vector<Index> ends_;
};

/// Evaluates a basis on rows, a cache-sized block at a time.
class Design {
 public:
  /// The lower triangle of the Gram matrix of the first `terms` terms.
  void gram(const Basis& basis, Index terms, const Columns& u, const double* weight, Vector& out);
  /// Each term's inner product with `values`, whose padding is zero.
  void project(const Basis& basis, const Columns& u, const double* values, Vector& out);
  /// The polynomial with these coefficients at each row, times `weight` unless that is null.
  void evaluate(const Basis& basis, Span<double> coefficients, const Columns& u,
                const double* weight, double* out);

 private:
  void expand(const Basis& basis, Index terms, const Columns& u, Index first, Index size);

  Columns products_;
  std::vector<const double*> columns_;
};

}  // namespace condist
