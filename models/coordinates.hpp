#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "models/expansion.hpp"

namespace esr::inline models {

/// Derivatives of a log-likelihood by a model's values, each taken as if the others stood still.
struct ModelGradient {
    Exchangeabilities exchangeabilities{};  ///< Summed over the classes.
    StateVector frequencies{};              ///< Of the first class.
    std::vector<double> class_weights;
    std::vector<double> category_weights;
    std::vector<double> category_rates;
    double alpha = 0;
    double invariable = 0;
};

/// The chain rule through `expand`.
ModelGradient model_gradient(const Model& model, std::span<const std::shared_ptr<const Eigensystem>> systems,
                             const MixtureGradient& gradient);

/// One of the optimiser's variables. All are in units where the data act like counts, so that the
/// curvature at x is roughly exposure / (x + offset).
struct Coordinate {
    double lower = 0;
    double upper = 0;
    double exposure = 1;
    double offset = 0;  ///< The size under which a value is as good as 0.
};

/// How much data there is, to a factor of two or so. It sets scales only, never an optimum.
struct DataSize {
    double columns = 1;
    double substitutions = 1;
};

/// A model's free values as a vector within a box. No bound depends on the data.
///
/// Values that sum to a constant are floor + x / sum(x). Their scale is held by a penalty on sum(x) - 1,
/// which is 0 at an optimum, because singling out a reference value would make the floors depend on it.
class ModelCoordinates {
public:
    ModelCoordinates(const Model& model, DataSize data);

    /// Counted frequencies are here too, with no room to move: a fold recounts them.
    [[nodiscard]] const std::vector<Coordinate>& coordinates() const { return coordinates_; }
    [[nodiscard]] int first_frequency() const { return first_frequency_; }
    [[nodiscard]] std::vector<double> read(const Model& model) const;
    void write(std::span<const double> x, Model& model) const;
    void differentiate(std::span<const double> x, const ModelGradient& by_value,
                       std::span<double> gradient) const;
    /// Returns the penalty, which is at most 0, and adds its gradient.
    double add_penalty(std::span<const double> x, std::span<double> gradient) const;

private:
    enum class Part : std::uint8_t {
        exchangeabilities,
        frequencies,
        class_weights,
        category_weights,
        category_rates
    };
    struct Simplex {
        Part part;
        int first;
        int size;
        double floor;
        double span;  ///< What the values sum to above their floors.
        double stiffness;
    };
    void add_simplex(Part part, int size, double floor, double sum, double exposure);

    std::vector<Coordinate> coordinates_;
    std::vector<Simplex> simplices_;
    int first_frequency_ = -1;
    int inverse_alpha_ = -1;
    int invariable_ = -1;
};

}  // namespace esr::inline models
