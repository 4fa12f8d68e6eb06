"""Where do two models, or two ways to run one, part?"""
