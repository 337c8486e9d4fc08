def choose(spectrum, model, wanted, executor):
    noise = model.noise or ("binomial" if spectrum.quantity == "absorbed" else "gaussian")
    model = model.replace(
        peak=model.peak or "gaussian", background=model.background or "constant", noise=noise
    )
    return (
        spectrum,
        model.replace(
            absorption=model.absorption
            or ("clipped" if spectrum.quantity == "absorbed" else "none")
        ),
        {},
    )
