#pragma once

#include "src/nn/linearized.hpp"
#include "src/transforms/conditioned.hpp"

namespace flowgpu::transforms {

/// A bijection that is a small network of x and of a signal from the conditioner. Each feature has
/// its own. Either the network is monotonic by its weights (Huang et al. 2018, arXiv:1804.00779),
/// or it is the log of a slope that is integrated (Wehenkel and Louppe 2019, arXiv:1908.05164).
class NeuralBijection {
public:
    NeuralBijection(const Site& site, bool integrated, int signal,
                    const nn::NetworkOptions& options);

    /// `parameters` is the signal, and for an integrated network then the constant of integration.
    void emit(Builder& builder, int feature, Slot parameters, Slot in, Slot out, Slot ladj,
              bool inverse) const;

private:
    class Emission;

    bool integrated_;
    std::vector<nn::Network> networks_;
    nn::NormalizationConstants constants_;
    nn::Block rule_;  ///< of the quadrature
};

}  // namespace flowgpu::transforms
