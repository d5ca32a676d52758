use std::pin::Pin;
use std::task::{Context, Poll};

use crate::internal::BoxFuture;

type Launch<'a, O, T> = Box<dyn FnOnce(O) -> BoxFuture<'a, T> + Send + 'a>;

/// A future whose options can change until it is first polled. Builders wrap it, so that they are
/// futures themselves and go straight into `join!` and `join_all`.
pub(crate) struct Operation<'a, O, T> {
    unlaunched: Option<(O, Launch<'a, O, T>)>,
    launched: Option<BoxFuture<'a, T>>,
}

impl<'a, O, T> Operation<'a, O, T> {
    pub(crate) fn new<Fut>(options: O, launch: impl FnOnce(O) -> Fut + Send + 'a) -> Self
    where
        Fut: Future<Output = T> + Send + 'a,
    {
        Self { unlaunched: Some((options, Box::new(|options| Box::pin(launch(options))))), launched: None }
    }

    pub(crate) fn with(mut self, change: impl FnOnce(&mut O)) -> Self {
        if let Some((options, _)) = &mut self.unlaunched {
            change(options);
        }
        self
    }
}

impl<O: Unpin, T> Future for Operation<'_, O, T> {
    type Output = T;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<T> {
        if let Some((options, launch)) = self.unlaunched.take() {
            self.launched = Some(launch(options));
        }
        self.launched.as_mut().map_or(Poll::Pending, |future| future.as_mut().poll(context))
    }
}

/// Makes a builder, whose one field is an [`Operation`], a future.
macro_rules! awaitable {
    (impl$(<$($parameter:ident),*>)? for $builder:ty => $output:ty) => {
        impl$(<$($parameter),*>)? Future for $builder {
            type Output = $output;

            fn poll(
                mut self: std::pin::Pin<&mut Self>,
                context: &mut std::task::Context<'_>,
            ) -> std::task::Poll<Self::Output> {
                std::pin::Pin::new(&mut self.0).poll(context)
            }
        }
    };
}
pub(crate) use awaitable;
