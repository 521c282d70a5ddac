#include "linalg/eigen_solver.hpp"

// GCC 12 warns about the deliberately undefined registers in its own AVX-512 headers.
#if defined(__GNUC__) && !defined(__clang__)
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#pragma GCC diagnostic ignored "-Wuninitialized"
#endif
#include <Eigen/Cholesky>
#include <Eigen/Eigenvalues>

#include "condist/parallel.hpp"

namespace condist {
namespace {

// Summing a Gram matrix leaves errors of about 1e-15 of its largest eigenvalue.
constexpr double kNullEigenvalue = 1e-13;
// The weights' sum misses 1 by the squared length of the unit vector's null component.
constexpr double kNullComponent = 1e-12;

Eigen::LLT<Eigen::MatrixXd> factorised(const double* matrix, Index order) {
  Eigen::LLT<Eigen::MatrixXd> cholesky(
      Eigen::Map<const Eigen::MatrixXd>(matrix, order, order).transpose());
  require(cholesky.info() == Eigen::Success, "the matrix must be positive definite");
  return cholesky;
}

}  // namespace

struct EigenSolver::State {
  Eigen::MatrixXd scaled;
  Vector scale;
  Eigen::SelfAdjointEigenSolver<Eigen::MatrixXd> solver;

  void solve(const double* matrix, const Vector& by, int options) {
    const Index order = length(by);
    scaled.resize(order, order);
    for (Index a = 0; a < order; ++a) {
      for (Index b = 0; b <= a; ++b) scaled(a, b) = matrix[a * order + b] * by[a] * by[b];
    }
    solver.compute(scaled, options);
  }
};

EigenSolver::EigenSolver() = default;
EigenSolver::~EigenSolver() = default;

bool EigenSolver::first_inverse_column(const double* matrix, Index order, double* out) {
  if (!(matrix[0] > 0)) return false;
  if (order == 1) return std::isfinite(out[0] = 1 / matrix[0]);
  if (!state_) state_ = std::make_unique<State>();
  Vector& scale = state_->scale;
  scale.resize(order);
  for (Index a = 0; a < order; ++a) {
    const double diagonal = matrix[a * order + a];
    scale[a] = diagonal > 1e-290 ? 1 / std::sqrt(diagonal) : 0.0;
  }
  state_->solve(matrix, scale, Eigen::ComputeEigenvectors);
  if (state_->solver.info() != Eigen::Success) return false;

  const auto& values = state_->solver.eigenvalues();
  const auto& vectors = state_->solver.eigenvectors();
  std::fill_n(out, order, 0.0);
  double lost = 0;
  for (Index k = 0; k < order; ++k) {
    if (values[k] > kNullEigenvalue * values[order - 1]) {
      const double share = vectors(0, k) / values[k];
      for (Index a = 0; a < order; ++a) out[a] += share * vectors(a, k);
    } else {
      lost += vectors(0, k) * vectors(0, k);
    }
  }
  for (Index a = 0; a < order; ++a) out[a] *= scale[a] * scale[0];
  return lost < kNullComponent;
}

double EigenSolver::least_eigenvalue(const double* matrix, const Vector& scale) {
  if (!state_) state_ = std::make_unique<State>();
  state_->solve(matrix, scale, Eigen::EigenvaluesOnly);
  const auto& values = state_->solver.eigenvalues();
  const double rounding = Eigen::NumTraits<double>::epsilon() * values[values.size() - 1];
  return values[0] > rounding ? values[0] : 0.0;
}

void invert(double* matrix, Index order) {
  Eigen::Map<Eigen::MatrixXd> view(matrix, order, order);
  const auto cholesky = factorised(matrix, order);
  const Eigen::MatrixXd& factor = cholesky.matrixLLT();
  // Each block of columns needs only the trailing corner of the factor, by symmetry.
  constexpr Index block = 64;
  for (Index first = 0; first < order; first += block) {
    checkpoint();
    const Index rest = order - first, width = std::min(block, rest);
    Eigen::MatrixXd columns = Eigen::MatrixXd::Identity(rest, width);
    const auto corner = factor.bottomRightCorner(rest, rest);
    corner.triangularView<Eigen::Lower>().solveInPlace(columns);
    corner.transpose().triangularView<Eigen::Upper>().solveInPlace(columns);
    view.block(first, first, rest, width) = columns;
    view.block(first, first, width, rest) = columns.transpose();
  }
}

void solve_in_place(const double* matrix, Index order, double* right, Index columns) {
  Eigen::Map<Eigen::MatrixXd> transposed(right, columns, order);
  const Eigen::MatrixXd solved =
      factorised(matrix, order).solve(Eigen::MatrixXd(transposed.transpose()));
  transposed = solved.transpose();
}

}  // namespace condist
