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

using Square = Eigen::Map<const Eigen::MatrixXd>;

// Calls use(first, corner, columns) for blocks of columns of the factor's inverse. Each is zero
// above row `first`, so it needs only the factor's trailing corner.
template <class Use>
void each_inverse_block(const double* factor, Index order, int threads, Use use) {
  constexpr Index block = 32;
  threads = threads_worth(0.02 * order * order * order, threads);
  parallel_blocks(order, block, threads, [&](Index first, Index last, int) {
    const Square whole(factor, order, order);
    const auto corner = whole.bottomRightCorner(order - first, order - first);
    Eigen::MatrixXd columns = Eigen::MatrixXd::Identity(order - first, last - first);
    corner.triangularView<Eigen::Lower>().solveInPlace(columns);
    use(first, corner, columns);
  });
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

void factorise(double* matrix, Index order) {
  Eigen::Map<Eigen::MatrixXd> view(matrix, order, order);
  const Eigen::LLT<Eigen::Ref<Eigen::MatrixXd>> cholesky(view);
  require(cholesky.info() == Eigen::Success, "the matrix must be positive definite");
}

void solve_factorised(const double* factor, Index order, double* vectors, Index count) {
  const Square lower(factor, order, order);
  for (Index k = 0; k < count && order > 0; ++k) {
    // A copy is aligned, so the rounding cannot depend on where the vectors lie.
    Eigen::VectorXd vector = Eigen::Map<Eigen::VectorXd>(vectors + k * order, order);
    lower.triangularView<Eigen::Lower>().solveInPlace(vector);
    lower.transpose().triangularView<Eigen::Upper>().solveInPlace(vector);
    std::copy_n(vector.data(), order, vectors + k * order);
  }
}

Vector inverse(const double* factor, Index order, int threads) {
  Vector result(order * order);
  Eigen::Map<Eigen::MatrixXd> view(result.data(), order, order);
  each_inverse_block(factor, order, threads, [&](Index first, const auto& corner, auto& columns) {
    corner.transpose().template triangularView<Eigen::Upper>().solveInPlace(columns);
    view.block(first, first, columns.rows(), columns.cols()) = columns;
    view.block(first, first, columns.cols(), columns.rows()) = columns.transpose();
  });
  return result;
}

Vector inverse_diagonal(const double* factor, Index order, int threads) {
  Vector result(order);
  each_inverse_block(factor, order, threads, [&](Index first, const auto&, const auto& columns) {
    for (Index k = 0; k < columns.cols(); ++k) result[first + k] = columns.col(k).squaredNorm();
  });
  return result;
}

}  // namespace condist
